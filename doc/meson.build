# SPDX-License-Identifier: BSD-3-Clause

doc_dir = get_option('datadir') / 'doc/weft'

lowdown = find_program('lowdown', required: get_option('man').disable_auto_if(not with_apps))
components += {'man pages': lowdown.found() ? true : [false, 'need lowdown and the programs']}
foreach name, purpose : lowdown.found() ? man_pages : {}
    custom_target(input: name + '.md',
            output: name + '.1',
            command: [find_program('../devtools/man-page'), lowdown, '@INPUT@', purpose,
                meson.project_version()],
            capture: true,
            install: true,
            install_dir: get_option('mandir') / 'man1',
            install_tag: 'man')
endforeach

if get_option('api_docs')
    doxyfile = configure_file(input: 'Doxyfile.in',
            output: 'Doxyfile',
            configuration: {
                'version': meson.project_version(),
                'headers': meson.project_source_root() / 'lib/include',
                'output': meson.current_build_dir(),
            })
    custom_target('api',
            output: 'api',
            command: [find_program('doxygen'), doxyfile],
            build_always_stale: true,
            install: true,
            install_dir: doc_dir,
            install_tag: 'doc')
endif

if not meson.is_subproject()
    install_subdir('.',
            exclude_files: ['Doxyfile.in', 'meson.build'],
            strip_directory: true,
            install_dir: doc_dir,
            install_tag: 'doc')
    install_subdir('../examples',
            exclude_files: ['meson.build', 'driver/meson.build'],
            install_dir: doc_dir,
            install_tag: 'doc')
endif
