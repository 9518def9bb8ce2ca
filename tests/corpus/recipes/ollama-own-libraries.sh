# Ollama keeps CUDA's libraries beside its back end, and itself adds that directory to the library path.
conda --seen-as /usr "$ROOT/usr" 'ollama ==0.17.0 cuda_130h9684303_0'
rm -r "$ROOT/usr/conda-meta" "$ROOT/usr/CACHEDIR.TAG"
