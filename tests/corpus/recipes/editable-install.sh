# The CUDA 13 library is in a source tree, which only a .pth file ties to site-packages.
site=/usr/local/lib/python3.11/site-packages
pythons /usr/local
wheels /usr/local ctranslate2==4.7.1
from_wheel "$FOR_CUDA_13" xgboost/lib/libxgboost.so /src/myext/_C.so
write "$site/__editable__.myext-1.0.pth" /src
write "$site/myext-1.0.dist-info/METADATA" 'Name: myext' 'Version: 1.0'
write "$site/myext-1.0.dist-info/RECORD" '__editable__.myext-1.0.pth,,'
