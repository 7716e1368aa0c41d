-- Delete the records up to one that has been read. If that one is not there, Redis has lost
-- its last writes, and the records before that position may be new ones.
--   ARGV    crawl id, the position of the last record read, the position after it
--include shard

local last, after = text(), text()
if #call('XRANGE', K.records, last, last) == 0 then return 0 end
return call('XTRIM', K.records, 'MINID', after)
