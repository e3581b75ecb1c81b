# SPDX-License-Identifier: BSD-3-Clause

fabric_dep = dependency('libfabric', version: '>= 1.17', required: false, include_type: 'system')
with_provider = fabric_dep.found() and cc.has_header('rdma/providers/fi_prov.h',
        dependencies: fabric_dep)
components += {'libfabric provider': with_provider ? true : [false,
    'needs libfabric 1.17 or later with its providers\' headers (libfabric-dev)']}
if not with_provider
    subdir_done()
endif

provider_version = meson.project_version().split('.')
provider_dir = meson.current_build_dir()
provider = shared_module('weft-fi',
        files(
                'address.c',
                'atomic.c',
                'av.c',
                'cancel.c',
                'complete.c',
                'connection.c',
                'counter.c',
                'cq.c',
                'endpoint.c',
                'eq.c',
                'error.c',
                'fabric.c',
                'info.c',
                'listener.c',
                'message.c',
                'mr.c',
                'nic.c',
                'offer.c',
                'parameters.c',
                'peer.c',
                'port.c',
                'provider.c',
                'rma.c',
                'wait.c',
        ),
        c_args: [
            '-DWFI_MAJOR=' + provider_version[0],
            '-DWFI_MINOR=' + provider_version[1],
            '-fno-plt',
            # libfabric's tables fix the parameters.
            '-Wno-unused-parameter',
        ],
        # An fi_info that outlives libfabric's own unloading still calls into its fid_nic.
        link_args: '-Wl,-z,nodelete',
        dependencies: [weft_dep, fabric_dep, threads_dep],
        gnu_symbol_visibility: 'hidden',
        install: true,
        install_dir: get_option('libdir') / 'libfabric',
        install_rpath: app_rpath)
