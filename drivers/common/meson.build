# SPDX-License-Identifier: BSD-3-Clause

driver_common = static_library('weft_driver_common',
        'ip_address.c', 'netdev.c', 'numa_node.c', 'options.c', 'sysfs.c',
        include_directories: driver_include,
        c_args: archive_args,
        pic: true)
driver_libs += driver_common
