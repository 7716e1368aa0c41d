-- Read the counts that decide whether the crawl is finished, atomically. Writes nothing.
--   ARGV    crawl id
--   Result  the fields of `Snapshot`, in their order
--include shard

local held = 0
for _, count in ipairs(call('HVALS', K.held)) do held = held + count end
return {
  shard.discovered, shard.queued + held, shard.delayed,
  call('ZCOUNT', K.delayed, $DEFERRED, $DEFERRED), shard.leased, shard.owed,
  shard.spent - shard.refunded, call('XLEN', K.found), call('ZCOUNT', K.feeds, now, '+inf'),
  call('ZCOUNT', K.feeds, now, '9e13'),
  shard.deeper, tonumber(call('ZRANGE', K.deeper, 0, 0, 'WITHSCORES')[2]) or 0,
  shard.moves, now, (call('HGET', K.options, 'revisit') or '""') ~= '""' and 1 or 0,
  call('HGETALL', K.counters),
}
