# After activating it: pip install --no-deps --no-build-isolation -e .
name: entclust
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  # The library
  - cloudpickle>=3.1
  - cvxpy>=1.6
  - joblib>=1.4
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - narwhals>=2.0
  - numpy>=2.0
  - pandas>=2.2.2
  - scikit-learn>=1.6
  - scipy>=1.14
  - threadpoolctl>=3.7
  - tqdm>=4.66
  # The notebooks
  - anndata
  - ipykernel
  - ipython
  - ipywidgets
  - jupyter
  - jupyterlab
  - openpyxl
  # The book
  - docutils
  - jupyter_client>=8.10
  - myst-nb>=1.4
  - nbclient
  - nbformat
  - pyzmq
  - sphinx>=9
  - sphinx-book-theme>=1.4
  - sphinx-copybutton
  # The tests
  - beautifulsoup4
  - colorspacious
  - distributed
  - h5py
  - hypothesis
  - markdown-it-py
  - mdit-py-plugins
  - mpmath
  - mypy
  - nbval
  - polars
  - pytest
  - pytest-xdist
  - ruff
  # Installing the checkout
  - editables
  - hatchling>=1.27
  - pip
  - pip:
      - playwright
      - sphinx-mathjax-offline
