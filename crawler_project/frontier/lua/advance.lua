-- Begin a new round of the crawl in this shard: its counts start again from zero.
--   ARGV    crawl id, the round's number
--   Result  the id of the last record of the round before
--include shard

local round = number()
if tonumber(call('HGET', K.meta, 'round')) < round then
  local last = call('XREVRANGE', K.records, '+', '-', 'COUNT', 1)[1]
  call('HSET', K.meta, 'round', round, 'round_after', last and last[1] or '0-0', 'reset_time', now,
    'level', 0, 'adopted', last and last[1] or '0-0')
  local counts = call('HGETALL', K.counters)
  call('UNLINK', K.counters, K.failed, K.budget, K.warnings, K.items, K.failed_items,
    K.failed_redirects, K.recent, K.latest, K.before, K.requeued, K.deeper_seen,
    K.visits, K.due, K.failing, K.lastmods, K.superseded, K.originals)
  for i = 1, #counts, 2 do
    local name = string.gsub(counts[i], '^$TAKEN_BACK', '')
    call('HINCRBY', K.counters, '$TAKEN_BACK' .. name, counts[i + 1])
  end
  shard.discovered, shard.spent, shard.refunded = shard.queued, 0, 0
  for _, count in ipairs(call('HVALS', K.held)) do shard.discovered = shard.discovered + count end
  shard.moves = shard.moves + 1
  save()
end
return call('HGET', K.meta, 'round_after')
