# SPDX-License-Identifier: BSD-3-Clause

# A user's project, with Weft as a subproject.
project('consumer', 'c')

executable('hello', 'hello.c', dependencies: dependency('libweft'))
executable('hello-static', 'hello.c', dependencies: dependency('libweft', static: true))
