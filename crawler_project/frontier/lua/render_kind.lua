-- Read the count of a kind of page, and change it by a sample. rules/rendering.py explains it.
-- If this is sent twice, a sample counts twice.
--   ARGV    crawl id, host, kind, the sample: "same", "differs" or none
--   Result  the count
--include shard

local host, kind, sample = text(), text(), text()
local count = call('HGET', K.render_kinds, host .. ' ' .. kind)
local is_new = not count
if is_new and (tonumber(call('HGET', K.render_kinds, host)) or 0) >= $MOST_KINDS then
  kind, is_new = string.sub(kind, 1, 1), false
  count = call('HGET', K.render_kinds, host .. ' ' .. kind)
end
count = tonumber(count) or $SAMPLES
if sample == '' then return count end

even_when_full()
count = sample == 'differs' and $AFTER_A_DIFFERENCE or math.max(0, count - 1)
call('HSET', K.render_kinds, host .. ' ' .. kind, count)
if is_new then call('HINCRBY', K.render_kinds, host, 1) end
return count
