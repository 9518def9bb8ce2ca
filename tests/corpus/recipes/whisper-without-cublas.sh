# CTranslate2 opens cuBLAS by name, and the image has none.
pythons /usr/local
wheels /usr/local ctranslate2==4.7.1
write /app/app.py 'import ctranslate2'
