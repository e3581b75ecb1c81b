# SPDX-License-Identifier: BSD-3-Clause

sources = files('attributes.c', 'connector.c', 'device.c', 'lane.c', 'link.c', 'locate.c', 'path.c', 'queue.c')
deps = [threads_dep]
foreach library : ['libibverbs', 'librdmacm']
    deps += dependency(library, required: false)
    if not deps[-1].found()
        missing = 'missing dependency, "@0@"'.format(library)
    endif
endforeach
