# Photolode with PyTorch for the CPU alone. In a clone: micromamba create --file environment.yml
name: photolode
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.15
  - pytorch=*=cpu_generic*  # on OpenBLAS, which is far smaller than MKL
  - torchvision=*=cpu*
  - pip
  - pip:
      - .
