-- SPDX-License-Identifier: BSD-3-Clause
--
-- A Wireshark dissector for Weft, on any UDP port and on its own EtherType.
-- doc/protocol.md has the formats.

local weft = Proto("weft", "Weft")
weft.prefs.verify = Pref.bool("Verify CRCs", true, "Slow on a large capture")

local HEADER_BYTES, HANDSHAKE_BYTES, RECORD_HEADER_BYTES = 32, 64, 8
local ETHER_TYPE, ETHER_HEADER_BYTES = 0x88b5, 8
local FOLLOWED, GAPS, FIRST_FLOWLESS = 0x20, 0x40, 0x80
local KEYED = 2
local LONG, IMMEDIATE, INVALIDATE, TAGGED, ANNOUNCE = 2, 4, 8, 0x4000, 0x8000

local packet_types = {
    [0] = "DATA", "ACK", "PING", "PROBE", "PROBE_ACK", "PIECE", "GOODBYE",
    [0x80] = "HELLO", [0x81] = "COOKIE", [0x82] = "JOIN", [0x83] = "WELCOME",
    [0x84] = "DECLINE", [0x85] = "RESET", [0x86] = "CHALLENGE", [0x87] = "PROOF",
}
local record_types = {
    [0] = "SEND", "WRITE", "READ", "ATOMIC", "MORE", "RESULT", "RESULT_FAILED", "OPEN",
    "ACCEPT", "REJECT", "REFUSE", "RESUME", "CLOSE",
    [32] = "PULL", [33] = "PUSH", [34] = "PULLED", [48] = "PACKED",
}
local causes = {
    [0] = "none", "wait", "key not live", "outside the key's range", "right not granted",
    "misaligned", "too long for the receive", "foreign long double", "try another port",
    "rejected", "not listening", "too many QPs", "too many pending", "too many peers",
    "no common version", "aborted", "announce it instead", "another key", "needs a key",
    "has no key",
}
local atomic_ops = {
    [0] = "min", "max", "sum", "prod", "lor", "land", "lxor", "bor", "band", "bxor", "read",
    "swap", "cswap_eq", "cswap_ne", "cswap_le", "cswap_lt", "cswap_ge", "cswap_gt", "mswap",
}
local atomic_types = {
    [0] = "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "int128",
    "uint128", "float", "double", "long double", "float complex", "double complex",
    "long double complex",
}
local ether_kinds = { [0] = "packet", "bounce", "memif hello", "memif goodbye" }

-- Fields by the name that filters use, after "weft.", and the bytes that each takes.
local fields, widths = {}, {}

local function number(name, title, bytes, radix, names, mask)
    local make = ProtoField["uint" .. 8 * bytes]
    fields[name] = make("weft." .. name, title, radix or base.DEC, names, mask)
    widths[name] = bytes
end

local function flag(name, title, bytes, mask)
    fields[name] = ProtoField.bool("weft." .. name, title, 8 * bytes, nil, mask)
end

number("check", "Check", 4, base.HEX)
number("type", "Type", 1, base.DEC, packet_types)
flag("followed", "Followed", 1, FOLLOWED)
flag("gaps", "Gaps", 1, GAPS)
number("flow", "Flow", 3)
number("tag", "Incarnation tag", 4, base.HEX)
number("number", "Transmission", 4)
number("echo", "Echo", 4)
number("refusals", "Refusals", 4)
number("seq", "Sequence", 2)
number("ack", "Acknowledgement", 2)
number("delay_ns", "Acknowledgement delay (ns)", 4)
number("marks", "Congestion marks", 2)
number("piece.index", "Piece", 2)
number("piece.whole", "Length of the whole", 2)
number("handshake.min_version", "Oldest version", 1)
number("handshake.max_version", "Newest version", 1)
number("handshake.cause", "Cause", 1, base.DEC, causes)
number("handshake.long_double", "Long double format", 1)
number("handshake.features", "Features", 4, base.HEX)
number("handshake.nonce", "Nonce", 8, base.HEX)
number("handshake.echo", "Echoed nonce", 8, base.HEX)
number("handshake.cookie", "Cookie", 8, base.HEX)
number("handshake.packet_bytes", "Largest packet", 2)
number("handshake.span", "Span (packets)", 2)
number("handshake.queue_packets", "Queue (packets)", 4)
number("handshake.batching_ns", "Batching (ns)", 4)
number("handshake.queue_bytes", "Queue (bytes)", 4)
number("handshake.view", "Sender's view of the path", 8, base.HEX)
number("record.type", "Type", 1, base.DEC, record_types)
number("record.qp", "QP", 3)
number("record.length", "Length", 2)
number("record.flags", "Flags", 2, base.HEX)
flag("record.restart", "Restart", 2, 1)
flag("record.long", "Long", 2, LONG)
flag("record.fetch", "Fetch", 2, 0x10)
flag("record.direct", "Follows a redirect", 2, 1)
flag("record.partly", "Had begun to land", 2, 1)
flag("record.announce", "Announced", 2, ANNOUNCE)
number("record.cause", "Cause", 2, base.DEC, causes, 0xff80)
number("record.atomic_op", "Operation", 2, base.DEC, atomic_ops, 0xf800)
number("record.atomic_type", "Element", 2, base.DEC, atomic_types, 0x0780)
number("record.packs", "Stands for", 2, base.DEC, record_types, 0xff80)
number("record.excess", "Bytes to cut from its end", 2, base.DEC, nil, 7)
number("record.key", "Key", 8, base.HEX)
number("record.address", "Address", 8, base.HEX)
number("record.total", "Total length", 4)
number("record.invalidate", "Key to invalidate", 4, base.HEX)
number("record.cookie", "Cookie", 4, base.HEX)
number("record.tag", "Tag", 8, base.HEX)
number("record.immediate", "Immediate", 8, base.HEX)
number("record.sender_qp", "Sender's QP", 4)
number("record.port", "Port to try", 4)
number("record.request", "First request not executed", 2)
number("record.count", "Count", 4)
number("ether.source", "Source port", 2)
number("ether.destination", "Destination port", 2)
number("ether.length", "Length", 2)
number("ether.kind", "Kind", 2, base.DEC, ether_kinds)
fields.held = ProtoField.bytes("weft.held", "Held beyond the gap")
fields.payload = ProtoField.bytes("weft.payload", "Payload")
fields.sealed = ProtoField.bytes("weft.sealed", "Encrypted body, and the rest of the tag")
fields.tls = ProtoField.bytes("weft.handshake.tls", "TLS flight")
fields.welcome_tag = ProtoField.bytes("weft.handshake.gcm_tag", "GCM tag")
weft.fields = fields

local damaged = ProtoExpert.new("weft.damaged", "The CRC is wrong",
    expert.group.CHECKSUM, expert.severity.ERROR)
local malformed = ProtoExpert.new("weft.malformed", "Cut short, or of an unknown type",
    expert.group.MALFORMED, expert.severity.ERROR)
weft.experts = { damaged, malformed }

local header_layout = { "flow", "tag", "number", "echo", "refusals", "seq", "ack" }
local handshake_layout = {
    "min_version", "max_version", "cause", "long_double", "features", "nonce", "echo", "cookie",
    "packet_bytes", "span", "queue_packets", "batching_ns", "queue_bytes", "view",
}

-- For each record: what its flags mean, and the fields that start its body.
local record_layouts = {
    SEND = { flags = { "restart", "long", "announce" }, has_options = true },
    WRITE = { "key", "address", flags = { "restart", "long" }, has_options = true },
    READ = { "key", "address", "total", flags = { "restart", "long" } },
    ATOMIC = { "key", "address", flags = { "restart", "fetch", "atomic_op", "atomic_type" } },
    RESULT_FAILED = { flags = { "cause" } },
    OPEN = { flags = { "direct" } },
    ACCEPT = { "sender_qp" },
    REJECT = { "port", flags = { "cause" } },
    REFUSE = { "request", flags = { "partly", "cause" } },
    CLOSE = { "request", flags = { "partly", "cause" } },
    PULL = { "cookie", "total" },
    PULLED = { "count" },
    PACKED = { flags = { "packs", "excess" } },
}

local function has(flags, mask)
    return bit.band(flags, mask) ~= 0
end

local crc_table = {}
for byte = 0, 255 do
    local crc = byte
    for _ = 1, 8 do
        crc = bit.bxor(bit.rshift(crc, 1), has(crc, 1) and 0x82f63b78 or 0)
    end
    crc_table[byte] = crc
end

local function crc_holds(tvb)
    local bytes, crc = tvb:raw(4), 0xffffffff
    for i = 1, #bytes do
        crc = bit.bxor(bit.rshift(crc, 8), crc_table[bit.band(bit.bxor(crc, bytes:byte(i)), 255)])
    end
    return bit.bnot(crc) % 2 ^ 32 == tvb(0, 4):le_uint()
end

local function type_of(tvb)
    local byte = tvb(4, 1):uint()
    return byte < FIRST_FLOWLESS and byte % FOLLOWED or byte
end

-- Add fields one after another. Returns where they end, or nil if that is past limit.
local function add_fields(tree, tvb, at, limit, prefix, names)
    for _, name in ipairs(names) do
        local bytes = widths[prefix .. name]
        if at + bytes > limit then
            tree:add_proto_expert_info(malformed)
            return nil
        end
        tree:add_le(fields[prefix .. name], tvb(at, bytes))
        at = at + bytes
    end
    return at
end

local function add_rest(tree, field, tvb, at, limit)
    if at and at < limit then
        tree:add(field, tvb(at, limit - at))
    end
end

local function options_of(flags)
    local names = {}
    if has(flags, LONG + INVALIDATE + ANNOUNCE) then
        names = { "total", has(flags, ANNOUNCE) and "cookie" or "invalidate" }
    end
    names[#names + 1] = has(flags, TAGGED) and "tag" or nil
    names[#names + 1] = has(flags, IMMEDIATE) and "immediate" or nil
    return names
end

local function add_record(tree, tvb, at, limit, name)
    local layout = record_layouts[name] or {}
    local flags = tvb(at + 6, 2)
    local item = tree:add(tvb(at, limit - at), name .. ", QP " .. tvb(at + 1, 3):le_uint())

    at = add_fields(item, tvb, at, limit, "record.", { "type", "qp", "length", "flags" })
    for _, meaning in ipairs(layout.flags or {}) do
        item:add_le(fields["record." .. meaning], flags)
    end
    at = add_fields(item, tvb, at, limit, "record.", layout)
    if at and layout.has_options then
        at = add_fields(item, tvb, at, limit, "record.", options_of(flags:le_uint()))
    end
    add_rest(item, fields.payload, tvb, at, limit)
end

-- Returns a summary, such as " SEND x12 RESULT".
local function add_records(tree, tvb)
    local at, order, counts, summary = HEADER_BYTES, {}, {}, ""
    while at < tvb:len() do
        local body = at + RECORD_HEADER_BYTES
        local name = body <= tvb:len() and record_types[tvb(at, 1):uint()]
        local limit = name and body + tvb(at + 4, 2):le_uint()
        if not name or limit > tvb:len() then
            tree:add_proto_expert_info(malformed)
            break
        end
        add_record(tree, tvb, at, limit, name)
        order[#order + 1] = not counts[name] and name or nil
        counts[name] = (counts[name] or 0) + 1
        at = limit
    end
    for _, name in ipairs(order) do
        summary = summary .. " " .. name .. (counts[name] > 1 and " x" .. counts[name] or "")
    end
    return summary
end

local function add_flow_packet(tree, tvb, name, is_sealed)
    local delay = tvb(28, 2):le_uint()
    local summary = string.format(" flow=%d seq=%d ack=%d", tvb(5, 3):le_uint(),
        tvb(24, 2):le_uint(), tvb(26, 2):le_uint())

    tree:add(fields.followed, tvb(4, 1))
    tree:add(fields.gaps, tvb(4, 1))
    add_fields(tree, tvb, 5, HEADER_BYTES, "", header_layout)
    tree:add(fields.delay_ns, tvb(28, 2), delay % 0x8000 * (delay >= 0x8000 and 65536 or 64))
    tree:add_le(fields.marks, tvb(30, 2))
    if is_sealed then
        add_rest(tree, fields.sealed, tvb, HEADER_BYTES, tvb:len())
        return summary .. " [encrypted]"
    elseif name == "DATA" then
        return summary .. add_records(tree, tvb)
    elseif name == "ACK" then
        add_rest(tree, fields.held, tvb, HEADER_BYTES, tvb:len())
    elseif name == "PIECE" then
        local at = add_fields(tree, tvb, HEADER_BYTES, tvb:len(), "piece.", { "index", "whole" })
        add_rest(tree, fields.payload, tvb, at, tvb:len())
    end
    return summary
end

-- Only the handshake tells that a flow is keyed. These hold those paths, by their ports.
local keyed = {}

function weft.init()
    keyed = {}
end

local function add_packet(tree, tvb, path)
    local name = tvb:len() >= HEADER_BYTES and packet_types[type_of(tvb)]
    if not name then
        tree:add_proto_expert_info(malformed)
        return "Malformed"
    end

    local check = tree:add_le(fields.check, tvb(0, 4))
    tree:add(fields.type, tvb(4, 1), type_of(tvb))
    local is_sealed = keyed[path] and type_of(tvb) < FIRST_FLOWLESS
    if is_sealed then
        check:append_text(" (the start of the GCM tag)")
    elseif tvb(0, 4):uint() == 0 then
        check:append_text(" (none, on a link in memory)")
    elseif weft.prefs.verify and tvb:len() == tvb:reported_len() and not crc_holds(tvb) then
        check:add_proto_expert_info(damaged)
        return name .. " [damaged]"
    end

    if type_of(tvb) < FIRST_FLOWLESS then
        return name .. add_flow_packet(tree, tvb, name, is_sealed)
    end
    add_fields(tree, tvb, 5, tvb:len(), "", name == "RESET" and { "flow", "tag" } or { "flow" })
    if name ~= "RESET" then
        add_fields(tree, tvb, 8, math.min(tvb:len(), HANDSHAKE_BYTES), "handshake.",
            handshake_layout)
        add_rest(tree, name == "WELCOME" and fields.welcome_tag or fields.tls, tvb,
            HANDSHAKE_BYTES, tvb:len())
        keyed[path] = has(tvb(12, 4):le_uint(), KEYED)
    end
    return name
end

function weft.dissector(tvb, pinfo, tree)
    local from, to = pinfo.src_port, pinfo.dst_port

    pinfo.cols.protocol = "Weft"
    pinfo.cols.info = add_packet(tree:add(weft, tvb()), tvb,
        math.min(from, to) .. " " .. math.max(from, to))
    return tvb:len()
end

-- One good CRC claims a conversation, even for its later packets that are damaged or have none.
weft:register_heuristic("udp", function(tvb, pinfo, tree)
    if tvb:len() < HEADER_BYTES or not packet_types[type_of(tvb)] or not crc_holds(tvb) then
        return false
    end
    pinfo.conversation = weft
    weft.dissector:call(tvb, pinfo, tree)
    return true
end)
DissectorTable.get("udp.port"):add_for_decode_as(weft)

local ether = Proto("weft_ether", "Weft over Ethernet")

function ether.dissector(tvb, pinfo, tree)
    if tvb:len() < ETHER_HEADER_BYTES then
        return 0
    end

    local item = tree:add(ether, tvb(0, ETHER_HEADER_BYTES))
    local length, kind = math.min(tvb(4, 2):uint(), tvb:len()), tvb(6, 2):uint()

    for i, name in ipairs({ "source", "destination", "length", "kind" }) do
        item:add(fields["ether." .. name], tvb(2 * i - 2, 2))
    end
    pinfo.src_port, pinfo.dst_port = tvb(0, 2):uint(), tvb(2, 2):uint()
    pinfo.cols.protocol = "Weft"
    pinfo.cols.info = ether_kinds[kind] or "Malformed"
    if kind == 0 and length > ETHER_HEADER_BYTES then
        weft.dissector:call(tvb(ETHER_HEADER_BYTES, length - ETHER_HEADER_BYTES):tvb(), pinfo, tree)
    end
    return length
end
DissectorTable.get("ethertype"):add(ETHER_TYPE, ether)
