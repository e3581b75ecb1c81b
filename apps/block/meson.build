# SPDX-License-Identifier: BSD-3-Clause

# What the block server and its clients have in common.
block_include = [app_include, include_directories('.')]
initiator_dep = declare_dependency(
        link_with: static_library('initiator', 'initiator.c',
                gnu_symbol_visibility: 'hidden',
                dependencies: weft_dep),
        include_directories: block_include,
        dependencies: weft_dep)
network_dep = declare_dependency(
        link_with: static_library('network', 'network.c', dependencies: app_dep),
        include_directories: block_include,
        dependencies: app_dep)
