# SPDX-License-Identifier: BSD-3-Clause

subdir('weft-info')
subdir('common')
subdir('weft-perf')
subdir('block')
subdir('weft-blockd')
subdir('weft-block-load')
subdir('nbdkit-weft')

install_data('wireshark/weft.lua', install_dir: get_option('datadir') / 'weft')
