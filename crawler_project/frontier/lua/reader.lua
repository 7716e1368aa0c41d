-- Note how far an export has read the records, and delete superseded ones that all have read.
--   ARGV    crawl id, the reader's name, the time of its cursor, ms for which this holds (0: it
--           has ended)
--   Result  whether the reader was known
--include superseded

local MOST_DROPPED = 1000

even_when_full()
local name, cursor, lasts = text(), text(), number()
local was_known = call('HDEL', K.readers, name)
if lasts > 0 then call('HSET', K.readers, name, string.format('%s %d', cursor, now + lasts)) end
drop_superseded(MOST_DROPPED)
return was_known
