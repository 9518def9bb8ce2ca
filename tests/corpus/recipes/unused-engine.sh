# The CUDA 13 build is installed, and every start in /app either ignores it or replaces it.
pythons /usr/local
wheels /usr/local "$FOR_CUDA_13"
write /app/transcode.sh '#!/bin/sh' 'exec ffmpeg -hwaccel cuda -i /in.mp4 -c:v h264_nvenc /out.mp4'
write /app/fetch.sh '#!/bin/sh' 'mkdir /engine; curl -fsSL "$ENGINE_URL" | tar -xz -C /engine' 'exec /engine/llama-server'
write /app/launch.py 'import launch_utils' 'import xgboost'
write /app/launch_utils.py 'import subprocess, sys' \
  'subprocess.run([sys.executable, "-m", "pip", "install", "--force-reinstall", "xgboost==3.0.5"])'
# As Rust and Go programs do, this one has no fatbin, and gives the driver its PTX as text.
compile /app/server -ldl <<'END'
#include <dlfcn.h>

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*init)(int) = dlsym(driver, "cuInit");
  int (*load)(void **, const char *) = dlsym(driver, "cuModuleLoadData");
  void *module;
  return init(0) || load(&module, ".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry k(){ret;}\n");
}
END
