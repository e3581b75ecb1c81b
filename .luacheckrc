-- What Wireshark gives its Lua plug-ins.
std = "min"
max_line_length = 100
read_globals = {
    "DissectorTable", "Pref", "Proto", "ProtoExpert", "ProtoField", "base", "bit", "expert",
}
