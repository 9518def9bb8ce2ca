# shellcheck shell=bash
python3 -m venv /opt/venv
/opt/venv/bin/pip install --quiet onnxruntime-gpu==1.23.2 fastapi==0.118.0 gunicorn==23.0.0 uvicorn==0.37.0 \
  nvidia-{cublas-cu12==12.8.4.1,cudnn-cu12==9.10.2.21,cufft-cu12==11.3.3.83,curand-cu12==10.3.9.90} \
  nvidia-{cuda-runtime-cu12==12.8.90,cuda-nvrtc-cu12==12.8.93,nvjitlink-cu12==12.8.93}
useradd --uid 10001 --create-home app

# A model of one operator is enough to make ONNX Runtime open its CUDA provider.
/opt/venv/bin/pip install --quiet --target /tmp/onnx onnx==1.19.0
PYTHONPATH=/tmp/onnx /opt/venv/bin/python - <<'END'
import onnx.parser

header = '<ir_version: 9, opset_import: ["" : 19]>'
graph = "embed (float[N] features) => (float[N] embedding) { embedding = Tanh(features) }"
onnx.save(onnx.parser.parse_model(f"{header} {graph}"), "/srv/model.onnx")
END
