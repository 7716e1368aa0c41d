"""How sites say "log out" and "delete". All words are in the form that `plain` returns."""

# ruff: noqa: RUF001

import re
import unicodedata


def plain(text: str) -> str:
    """Return the text's words in lower case, without accents and punctuation."""
    text = unicodedata.normalize("NFKD", text.casefold().replace("\u0131", "i"))
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in _ACCENT.sub("", text))
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())


def _phrases(text: str) -> frozenset[str]:
    return frozenset(map(plain, text.split(",")))


_ACCENT = re.compile("[\u0300-\u036f]")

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
# These have other meanings too, so they count only on their own.
LOG_OUT_ALONE = _phrases(
    "salir, sair, esci, çıkış, kilépés, ieșire, keluar, выход, вихід, изход, خروج, יציאה, 退出"
)
DELETE = _phrases(
    "delete, remove, erase, destroy, unsubscribe, deactivate, revoke, löschen, loeschen,"
    "entfernen, supprimer, effacer, eliminar, borrar, suprimir, excluir, apagar, remover, deletar,"
    "elimina, cancella, rimuovi, verwijderen, verwijder, radera, ta bort, slett, slet, poista,"
    "usuń, smazat, odstranit, vymazať, obriši, törlés, șterge, sil, kaldır, διαγραφή, удалить,"
    "видалити, вилучити, изтрий, xóa, hapus, ลบ, हटाएं, हटाएँ, मिटाएं, মুছুন, حذف, מחק, מחיקה, 削除,"
    "삭제, 删除, 刪除, 移除, move to trash"
)
# A name that has one of these is a sentence or a title, and not a command.
PROSE = _phrases(
    "how, why, what, when, a, an, about, vs, guide, can, cannot, not, is, and, or, wie, warum,"
    "ein, eine, einen, comment faire, pourquoi, un, une, cómo, una, uma, um, come, hoe, jak, как"
)
