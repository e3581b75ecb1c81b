# SPDX-License-Identifier: BSD-3-Clause

components += {'weft-block-load': true}
man_pages += {'weft-block-load': 'measure the speed of weft-blockd'}

weft_block_load = executable('weft-block-load', files('load.c', 'main.c'),
        dependencies: [initiator_dep, network_dep],
        install_rpath: app_rpath,
        install: true)
