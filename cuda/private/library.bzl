"""The targets that one file of kernels becomes."""

load(":fatbin.bzl", "cuda_fatbin")

def _embedding_impl(ctx):
    source = ctx.actions.declare_file(ctx.label.name + ".S")
    ctx.actions.write(source, "\n".join([
        ".section .rodata",
        ".balign 16",
        ".globl " + ctx.attr.symbol,
        '%s: .incbin "%s"' % (ctx.attr.symbol, ctx.file.data.path),
        '.section .note.GNU-stack,"",@progbits',
        "",
    ]))
    return [DefaultInfo(files = depset([source]))]

_embedding = rule(
    implementation = _embedding_impl,
    attrs = {"data": attr.label(allow_single_file = True), "symbol": attr.string()},
)

def cuda_library(name, src, hdrs = [], copts = [], **kwargs):
    """Declares three targets for one file of kernels.

    * `NAME` is `NAME.fatbin`: a cubin for each major architecture from sm_70 to sm_120, and PTX.
    * `NAME_embed` is a C library that holds it as `const unsigned char NAME_fatbin[]`.
    * `NAME_host` lets C++ include `cuda/private/host.h` and then the source, to run it on the host.

    Args:
      name: a C identifier.
      src: the .cu file.
      hdrs: the headers that it includes, by their path from the repository's root.
      copts: more options for nvcc.
      **kwargs: common attributes, such as visibility.
    """
    if not name.replace("_", "a").isalnum() or name[0].isdigit():
        fail("cuda_library: the name %r is not a C identifier" % name)
    cuda_fatbin(name = name, src = src, hdrs = hdrs, copts = copts, **kwargs)
    _embedding(name = name + "_embedding", data = name, symbol = name + "_fatbin", **kwargs)
    native.cc_library(
        name = name + "_embed",
        srcs = [name + "_embedding"],
        additional_compiler_inputs = [name],
        linkstatic = True,
        **kwargs
    )
    native.cc_library(
        name = name + "_host",
        hdrs = hdrs,
        textual_hdrs = [src],
        deps = [Label("//cuda/private:host")],
        **kwargs
    )
