-- Add to a warning that no page's commit carries. The same example counts once.
--   ARGV    crawl id, code, example
--   Result  1
--include warnings

even_when_full()
local code = text()
if add_example(code, text()) then call('HINCRBY', K.counters, 'warning:' .. code, 1) end
return 1
