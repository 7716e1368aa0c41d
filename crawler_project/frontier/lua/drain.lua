-- Delete records or items up to one that has been read. If that one is not there, Redis has
-- lost its last writes, and the entries before that position may be new ones.
--   ARGV    crawl id, "records" or "items", the last position read, the position after it
--   Result  how many entries were deleted
--include shard

local stream = text() == 'items' and K.items or K.records
local last, after = text(), text()
if #call('XRANGE', stream, last, last) == 0 then return 0 end
return call('XTRIM', stream, 'MINID', after)
