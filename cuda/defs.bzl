"""Builds CUDA C++ kernels, for the card and for the host."""

load("//cuda/private:library.bzl", _cuda_library = "cuda_library")

cuda_library = _cuda_library
