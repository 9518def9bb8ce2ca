# shellcheck shell=bash
toolkit=/usr/local/cuda-12.9
target=targets/x86_64-linux
mkdir -p "$toolkit/$target/lib" "$toolkit/compat"
cp -P /build/"$target"/lib/lib*.so.* "$toolkit/$target/lib"
cp -P /build/cuda-compat/lib*.so* "$toolkit/compat"
ln -s "$target/lib" "$toolkit/lib64"
update-alternatives --quiet --install /usr/local/cuda cuda "$toolkit" 129
ldconfig

ln -sfn ../../nvvm "/build/$target/nvvm"
/build/bin/nvcc -I"/build/$target/include" -L"/build/$target/lib" -cudart=shared \
  -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 /app/heat.cu -o /usr/local/bin/heat
rm -r /build /app/heat.cu
apt-get -qq purge --autoremove g++ >/dev/null

pip install --quiet --break-system-packages cupy-cuda12x==13.6.0 numpy==2.2.6
