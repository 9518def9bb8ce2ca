"""The model that train.py trains."""

from torchvision.models import resnet18


def classifier():
    return resnet18(num_classes=10)
