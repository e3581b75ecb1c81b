# SPDX-License-Identifier: BSD-3-Clause

unix_plugin = shared_module('weft_unix', 'unix_driver.c', name_prefix: '', dependencies: weft_dep)
