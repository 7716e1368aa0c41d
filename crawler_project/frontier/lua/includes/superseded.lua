-- With --revisit, a page's new record supersedes its last. That is deleted as soon as no
-- export has yet to read it. An entry of `readers` is the time of its cursor, and its expiry.
--include shard

-- Returns whether more may be left.
local function drop_superseded(most)
  local unread_from, flat = math.huge, call('HGETALL', K.readers)
  for n = 1, #flat, 2 do
    local cursor, expires = string.match(flat[n + 1], '(%d+) (%d+)')
    if expires + 0 < now then
      call('HDEL', K.readers, flat[n])
    else
      unread_from = math.min(unread_from, cursor + 0)
    end
  end
  local last = unread_from == math.huge and '+inf' or string.format('(%d', unread_from)
  local positions = call('ZRANGEBYSCORE', K.superseded, 0, last, 'LIMIT', 0, most)
  if #positions > 0 then
    call('XDEL', K.records, unpack(positions))
    call('ZREM', K.superseded, unpack(positions))
  end
  return #positions == most
end
