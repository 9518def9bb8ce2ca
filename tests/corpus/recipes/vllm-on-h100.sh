# vLLM has FlashAttention 2 for sm_80 with PTX, and FlashAttention 3, which it chooses on an H100.
pythons /usr/local
wheels_with_dependencies /usr/local torch==2.8.0
wheels /usr/local vllm==0.11.0
