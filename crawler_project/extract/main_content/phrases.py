"""Words that sites use around their content, in the web's most common languages.

They are one hint among many. The model learns a weight for each topic, not for each word, so
what it learns from one language holds for the others.
"""

# ruff: noqa: RUF001

import re
from functools import lru_cache

# Each is the start of a word, or with `$` all of it. In scripts without spaces it is any part.
_STEMS = {
    "comments": "comment kommentar comentari comentári komentar komentář kommentti reacti yorum "
    "hozzászól коммент комент تعليق reply replies antworten répondre responder rispondi odpowiedz "
    "ответить pingback trackback 评论 評論 留言 コメント 댓글",
    "sharing": "share teilen partage compart condivid udostępn sdíl delen paylaş bagikan поделит "
    "شارك facebook twitter tweet whatsapp pinterest linkedin instagram telegram print$ drucken "
    "imprim stampa drukuj 分享 シェア 공유",
    "related": "related similar recommended popular trending latest recent ähnlich verwandt "
    "empfohlen beliebt neueste meistgelesen interessieren similaire connexe récent relacionad "
    "reciente correlat podobn powiązan polecan gerelateerd ilgili terkait похож популярн "
    "相关 相關 推荐 热门 関連 おすすめ 人気 관련 추천",
    "more": "more also mehr weiterlesen auch weitere aussi suite más también mais$ também anche "
    "leggi więcej także też více meer devamı подробнее также читайте المزيد "
    "更多 続き もっと 더보기",
    "signup": "subscri newsletter sign$ login regist abonn anmeld einloggen inscri connexion suscr "
    "boletín assine iscriv accedi zaloguj zapisz aanmeld подпис войти اشترك donat spende "
    "订阅 訂閱 登录 注册 登録 ログイン 구독 로그인",
    "legal": "copyright rights privacy cookie terms disclaim disclos affiliate impressum "
    "datenschutz vorbehalten agb droits mentions confidentialit derechos privacid direitos "
    "diritti prywatnoś zastrzeżon regulamin voorbehouden gizlilik защищены конфиденциальн "
    "javascript browser 版权 版權 隐私 著作権 プライバシー 저작권 개인정보",
    "advert": "advertis sponsor anzeige werbung publicit publicidad pubblicit reklam advertentie "
    "реклам إعلان 广告 廣告 広告 광고",
    "credit": "photo image credit source getty foto bild$ bilder quelle crédit fuente imagen "
    "fonte zdjęci źródło bron$ фото источник 来源 图片 写真 出典 사진",
    "filing": "posted published updated author tag$ tags tagged categor filed veröffentlicht "
    "aktualisiert autor schlagw kategori publié auteur catégor étiquette publicado "
    "etiqueta pubblicato opublikowan geplaatst опубликован автор рубрик теги метки "
    "作者 编辑 标签 发布 投稿 タグ カテゴリ 기자",
    "paging": "prev$ previous next back$ vorherig nächst zurück précédent suivant retour anterior "
    "siguiente próximo precedente successiv poprzedn następn vorige volgende предыдущ следующ "
    "назад 上一 下一 前の 次の 이전 다음",
    "contact": "contact email follow kontakt folge suivez sígue siga contatt seguici контакт "
    "联系 关注 問い合わせ フォロー 문의",
    "shop": "cart basket checkout shipping wishlist warenkorb versand merkzettel panier livraison "
    "carrito envío carrinho carrello spedizion koszyk winkelwagen sepet корзин доставк "
    "购物车 カート 장바구니",
}
TOPICS = list(_STEMS)

_BITS = {stem: 1 << bit for bit, stems in enumerate(_STEMS.values()) for stem in stems.split()}
_START = re.compile("|".join(_BITS))
_PART = re.compile("|".join(stem for stem in _BITS if stem >= "\u2e80"))
_WORD = re.compile(r"[^\W\d_]{2,30}")


def topics_of(text: str) -> int:
    """Return a bit for each of the `TOPICS` that `text` mentions."""
    found = 0
    for word in _WORD.findall(text):
        found |= _topic_of(word)
    return found


@lru_cache(maxsize=50_000)
def _topic_of(word: str) -> int:
    stem = _START.match(word.lower()) or _PART.search(word)
    return _BITS.get(stem[0]) or _BITS[f"{stem[0]}$"] if stem else 0
