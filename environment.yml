# After activating it: pip install --no-deps --no-build-isolation -e .
name: entclust
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  # The library
  - cvxpy>=1.6
  - joblib>=1.4
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - narwhals>=2.0
  - numpy>=2.0
  - pandas>=2.2
  - scikit-learn>=1.6
  - scipy>=1.14
  - threadpoolctl>=3.5
  - tqdm>=4.66
  # The notebooks and the report
  - ipykernel
  - ipywidgets
  - jinja2
  - jupyter
  - jupyter_client>=8.10
  - jupyter-server-mathjax
  - jupyterlab
  - nbclient
  - nbconvert-core>=7.16
  - pygments
  # The tests
  - distributed
  - hypothesis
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
