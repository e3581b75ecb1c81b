# SPDX-License-Identifier: BSD-3-Clause

if not is_variable('weft_info') or not is_variable('weft_blockd') or not is_variable('nbdkit_weft')
    components += {'block tests': [false, 'need weft-info, weft-blockd and the nbdkit plug-in']}
    subdir_done()
endif

raw_client = executable('raw-client', 'raw_client.c', dependencies: weft_dep)
foreach name : ['server', 'safety', 'stock_clients']
    test('block-' + name, apps_runner,
            args: [meson.project_build_root(), 'test_' + name],
            env: {'PYTHONPATH': meson.current_source_dir()},
            depends: [weft_info, weft_blockd, weft_block_load, nbdkit_weft, raw_client],
            suite: 'block',
            timeout: 300)
endforeach
