"""How sites say "log in", "log out" and "delete", in the form that `plain` returns."""

# ruff: noqa: RUF001

import unicodedata

from crawler_project.startup import lazy_pattern


def plain(text: str) -> str:
    """Return the text's words in lower case, without accents and punctuation."""
    text = unicodedata.normalize("NFKD", text.casefold().replace("\u0131", "i"))
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in _IGNORED.sub("", text))
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())


def _phrases(text: str) -> frozenset[str]:
    return frozenset(map(plain, text.split(",")))


# Accents, and what cannot be seen: soft hyphens, joiners and marks of direction.
_IGNORED = lazy_pattern("[\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")

LOG_OUT = _phrases(
    "log out, logout, log off, logoff, sign out, signout, sign off, signoff, log me out,"
    "sign me out, end session, abmelden, abmeldung, ausloggen, déconnexion, se déconnecter,"
    "déconnecter, me déconnecter, déconnectez-vous, fermer la session, cerrar sesión,"
    "cerrar la sesión, desconectar, desconectarse, finalizar sesión, terminar sessão,"
    "encerrar sessão, disconnetti, disconnettiti, disconnessione, uitloggen, afmelden, log uit,"
    "logga ut, logg ut, log ud, kirjaudu ulos, wyloguj, wyloguj się, odhlásit, odhlásit se,"
    "odhlásiť, odhlásiť sa, odjava, kijelentkezés, deconectare, çıkış yap, oturumu kapat,"
    "αποσύνδεση, выйти, завершить сеанс, вийти, đăng xuất, log keluar, ออกจากระบบ, लॉग आउट,"
    "लॉगआउट, साइन आउट, লগ আউট, تسجيل الخروج, تسجيل خروج, התנתק, התנתקות, ログアウト, サインアウト,"
    "로그아웃, 退出登录, 退出登入, 退出登錄, 安全退出, 登出, 注销, 註銷"
)
# These have other meanings too, so they count only on their own, or with ACCOUNT words.
LOG_OUT_ALONE = _phrases(
    "salir, sair, esci, çıkış, kilépés, ieșire, keluar, выход, вихід, изход, خروج, יציאה, 退出"
)
ACCOUNT = _phrases(
    "conta, cuenta, account, sessão, sesión, sessione, sistema, perfil, profilo, site, sitio,"
    "akun, hesap, hesaptan, fiókból, cont, аккаунта, системы, профиля, кабинета, акаунта,"
    "системи, профила, الحساب, מהחשבון"
)
# "Sign out of ..." and "Sign out and ..." are commands, however they go on.
AFTER_LOG_OUT = _phrases("of, from, and, as, von, und, als, de, du, et, en, y, da, do, e, из, и")
DELETE = _phrases(
    "delete, remove, erase, destroy, unsubscribe, deactivate, revoke, löschen, loeschen,"
    "entfernen, supprimer, effacer, eliminar, borrar, suprimir, excluir, apagar, remover, deletar,"
    "elimina, cancella, rimuovi, verwijderen, verwijder, radera, ta bort, slett, slet, poista,"
    "usuń, smazat, odstranit, vymazať, obriši, törlés, șterge, sil, kaldır, διαγραφή, удалить,"
    "видалити, вилучити, изтрий, xóa, hapus, ลบ, हटाएं, हटाएँ, मिटाएं, মুছুন, حذف, מחק, מחיקה, 削除,"
    "삭제, 删除, 刪除, 移除, move to trash, move to bin, empty trash, in den papierkorb,"
    "mettre à la corbeille, mover a la papelera"
)
# These count only on their own. They can also name a folder.
DELETE_ALONE = _phrases(
    "trash, trash it, del, purge, discard, papierkorb, corbeille, papelera, lixeira, cestino,"
    "prullenbak, ゴミ箱, 휴지통"
)
# What may come before the verb of a command.
BEFORE_COMMAND = _phrases(
    "yes, ok, please, permanently, completely, really, now, force, confirm, click, here, to, i,"
    "want, and, ja, bitte, jetzt, oui, sí, sim, да, tak"
)
# These point at one of the user's things, as the title of an article seldom does.
THIS = _phrases(
    "this, these, it, my, selected, ce, cet, cette, ces, mon, ma, mes, este, esta, mi, meu, minha,"
    "questo, questa, этот, эту, это, мой, мою"
)
# What a site lets its users delete.
THINGS = _phrases(
    "account, user, profile, post, item, comment, file, page, entry, record, message, photo, image,"
    "member, project, order, cart, konto, compte, utilisateur, commentaire, fichier, cuenta,"
    "usuario, comentario, mensaje, archivo, conta, mensagem, arquivo, utente, commento"
)
# Words that say nothing by themselves, as in "Supprimer un compte" and "Salir de la cuenta".
SMALL_WORDS = _phrases(
    "a, an, the, un, une, le, la, l, una, el, de, del, mi, um, uma, o, da, do, minha, dall, dal,"
    "dalla, dari, din, из, з, із, от, من"
)
LOG_IN = _phrases(
    "log in, login, log on, logon, sign in, signin, sign on, authentication required, anmelden,"
    "anmeldung, einloggen, connexion, se connecter, iniciar sesión, inicio de sesión,"
    "iniciar sessão, entrar, accedi, inloggen, aanmelden, logga in, logg inn, log ind,"
    "kirjaudu sisään, zaloguj, logowanie, přihlášení, bejelentkezés, giriş yap, вход, войти, вхід,"
    "đăng nhập, تسجيل الدخول, ログイン, サインイン, 로그인, 登录, 登入"
)
# A name that has one of these is a sentence or a title, and not a command.
PROSE = _phrases(
    "how, why, what, when, a, an, about, vs, guide, can, cannot, not, is, and, or, wie, warum,"
    "ein, eine, einen, comment faire, pourquoi, un, une, cómo, una, uma, um, come, hoe, jak, как"
)
