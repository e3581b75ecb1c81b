# SPDX-License-Identifier: BSD-3-Clause

# The slow suite runs only when it is asked for, with --suite slow.
add_test_setup('usual', exclude_suites: 'slow', is_default: true)

subdir('apps')
subdir('block')
subdir('sim')

cunit_dep = dependency('cunit', required: false)
components += {'CUnit tests': cunit_dep.found() ? true : [false, 'needs CUnit (libcunit1-dev)']}
if not cunit_dep.found()
    subdir_done()
endif

subdir('unit')
subdir('fuzz')
subdir('common')
subdir('conformance')
subdir('drivers')
subdir('network')
subdir('lifecycle')
subdir('mem')
subdir('transform')
subdir('observe')
subdir('ofi')
subdir('vm')
