# shellcheck shell=bash
server=(vllm==0.11.0 torch==2.8.0 transformers==4.57.1)
# What teams add for storage, tracking and evaluation. vLLM alone has far fewer than 60,000 Python files.
extras=(accelerate==1.10.1 boto3 datadog-api-client==2.44.0 datasets==4.1.1 google-cloud-aiplatform==1.120.0
  kubernetes==34.1.0 langchain-community==0.3.30 matplotlib mlflow-skinny==3.4.0 oci==2.161.0 peft==0.17.1
  plotly==5.24.1 scikit-learn wandb==0.22.2)

pip install --quiet --break-system-packages uv==0.9.30
uv pip install --quiet --system --break-system-packages "${server[@]}" "${extras[@]}"

count=$(find /usr -type f -name '*.py' | wc -l)
[ "$count" -ge 60000 ] || { echo "The benchmark needs 60,000 Python files, and has $count." >&2 && exit 1; }
