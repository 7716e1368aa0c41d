-- Store cookies. One that answers a request of an earlier session is dropped, because it would
-- overwrite the new session's.
--   ARGV    crawl id, then for each cookie: its jar, its line, its session (-1: any)
--   Result  1
--include jars

even_when_full()
local current = session_number()
while more() do
  local name, cookie, session = text(), text(), number()
  if session < 0 or session == current then store_cookies(name, cookie) else touch_jar(name) end
end
return 1
