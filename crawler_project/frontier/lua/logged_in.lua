-- Begin a new session, unless another worker has done so.
--   ARGV    crawl id, the number of the session that has ended, how many logins in a row had no
--           witness, the number of jars; for each jar: its name, its localStorage, its cookies
--   Result  1
--include jars

local ended, blind = number(), number()
if ended ~= session_number() then return 1 end
even_when_full()
call('HSET', K.meta, 'session', ended + 1, 'logged_in_at', now, 'blind_logins', blind)
for _ = 1, number() do
  local name, storage = text(), text()
  if storage ~= '' then call('HSET', K.session, 'storage ' .. name, storage) end
  store_cookies(name, text())
end
return 1
