# SPDX-License-Identifier: BSD-3-Clause

apps_runner = find_program('run')
if not dpdk_dep.found()
    components += {'tests of the programs': [false, 'need DPDK 22.11 or later']}
    subdir_done()
endif

sabotaged_perf = executable('sabotaged-perf', 'saboteur.c',
        objects: weft_perf.extract_all_objects(recursive: false),
        dependencies: weft_perf_deps)
odd_client = executable('odd-client', 'odd_client.c',
        objects: weft_perf.extract_objects('hello.c', 'workload.c'),
        include_directories: ['../../apps/weft-perf', app_include],
        dependencies: weft_dep)
add_languages('cpp', native: false)
hello_cpp = executable('hello-c++', 'hello.cpp', dependencies: weft_dep)

foreach name : ['command_line', 'one_process', 'two_processes', 'workloads', 'console',
        'transforms', 'examples', 'bench']
    test('apps-' + name, apps_runner,
            args: [meson.project_build_root(), 'test_' + name],
            depends: [weft_perf, sabotaged_perf, odd_client, hello_example, multicore_example,
                hello_cpp],
            suite: 'apps',
            timeout: 300)
endforeach
