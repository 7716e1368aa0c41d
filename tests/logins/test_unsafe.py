"""A crawl with credentials follows no link that logs out or deletes, and loses no article."""

# ruff: noqa: RUF001

import pytest

from crawler_project import WebCrawler
from crawler_project.extract.link_texts import unsafe_links
from crawler_project.extract.page import Page
from crawler_project.frontier import rounds
from crawler_project.rules import unsafe, urls
from tests.support.site import links, redirect

ROOT = "http://a.test/"
COMMANDS = """
/logout /accounts/logout/ /users/sign_out /Account/LogOff /auth/signOut.do /logout.html /blog/logout
/wp-login.php?action=logout /doku.php?id=start&do=logout /ucp.php?mode=logout /?logout /?logout=1
/wiki/Special:UserLogout /index.php?title=Special:UserLogout /index.php?route=account/logout
/abmelden /déconnexion /cerrar-sesion /sair /uitloggen /выйти /ログアウト /session/destroy
/posts/1/delete /admin/auth/user/3/delete/ /blog/my-post/delete /articles/7/remove /delete/7
/delete-account /user_delete.php /deletePost.aspx?id=3 /?action=delete /?delete=3 /?op=del&id=3
/post.php?post=3&action=trash /index.php?title=Main_Page&action=delete /beitrag/3/loeschen
/cart/remove-thing?x=3 /unsubscribe?u=3 /vote?id=3&sesskey=abc /doku.php?do=revert&sectok=abc
/files/delete/report.pdf /files/report.pdf?action=delete /item/3/delete.html /help/delete/7
/?q=user/logout /?q=node/5/delete /?q=logout /index.php?s=/user/logout /drupal/?q=user%2Flogout
/deletepost.php?id=7 /deleteuser?id=3 /deletewidget/3 /deletedoc.php /postdelete.php /removeitem
/post.php?delid=7 /post.php?del_id=7 /?action=deluser /?do=deleteall /del.php?id=7 /user_del.php
/dologout /userlogout.php /logoutall /?action=ssologout /j_spring_security_logout /posts/7/trash
/articles/delete/my-post /category/delete/shoes /blog/delete-post/hello /news/remove/hello.html
/admin_user_group_delete.php?id=3
"""
ARTICLES = """
/ /login /posts/1/ /blog/how-to-delete-your-account /blog/delete-files /remove-red-eye /catalogout
/help/logout-problems /why-users-never-log-out /wiki/Delete /wiki/Delete_key /docs/sql-delete.html
/sql-delete.html /docs/api/delete.html /tag/delete /2024/05/remove-stains /deleted-scenes /model
/search?q=delete /?s=logout /login?next=/logout /?status=deleted /?delete=0 /img/delete.png
/icons/logout.svg /index.php?title=Delete /doku.php?id=howto:delete /doku.php?do=login&sectok=
/questions/123/remove-duplicates-from-list /mail/trash /costa-del-sol /blog/ /exit-polls /removal
/manual/function.remove.html /hilfe/konto-löschen /index.php?title=How_to_delete
/posts/12/delete-old-git-branches-quickly
/?q=delete /search?q=logout /?q=blog/delete-files /?q=how+to+insert/delete /?q=node/5 /deleted
/deletedposts /deleterious /removers /destroyer /?delivery=1 /?city=delhi /?model=3 /?name=del_rey
/catalogoffers /designoutlet /blogout /docs/delete/index.html /docs/15/sql-delete.html /undelete
/mail/trash?page=2 /docs/removeprefix /library/removeprefix.html /wiki/Single_logout_in_SAML
"""


@pytest.mark.parametrize(("paths", "is_unsafe"), [(COMMANDS, True), (ARTICLES, False)], ids="ca")
def test_addresses(paths, is_unsafe):
    judged = {path: unsafe.is_unsafe_address(urls.resolve(path, ROOT)) for path in paths.split()}
    assert [path for path, verdict in judged.items() if verdict != is_unsafe] == []


def is_cut(html):
    return bool(unsafe_links(Page(ROOT, html.encode(), "text/html; charset=utf-8")))


def test_texts():
    commands = (
        "Log out|LOGOUT|Sign Out (plum)|Log out of all devices|Abmelden|Se déconnecter|Salir|Esci|"
        "Cerrar sesión|Wyloguj się|Çıkış Yap|Выйти|退出登录|ログアウト|"
        "로그아웃|تسجيل الخروج|लॉग आउट|"
        "Delete|Delete this post|[remove]|Beitrag löschen|Supprimer le compte|"
        "Удалить запись|删除帖子|"
        "投稿を削除する|삭제하기|Move to Trash|"
        "<img alt=Delete>|<i title='Log out'></i>|<b>Log</b> out|<u>D</u>elete|"
        "Permanently delete this post|Yes, delete it|Click here to delete|Trash|Ab&shy;melden|"
        'Delete "My first blog post"|Delete post “How to cook a plum”|Delete: What is a plum|'
        "„Wie man eine Pflaume kocht“ löschen|Delete this post and all of its comments|"
        "Delete item 1 from the list|Supprimer un compte|Eliminar una cuenta|Dele&#8203;te|"
        "Log out ann.smith@example.com|Sign out and use a different account|Not Ann? Log out|"
        "Sair da conta|Salir de la cuenta|Esci dall'account|Salir (ann)|Выход (ann)|"
        "<i class=material-icons>power_settings_new</i>|<i class='fa fa-trash'></i>|"
        f'Delete "{"long " * 30}"'
    )
    titles = (
        "Log in|How to delete a file|Deleted scenes|Why you should log out|Remove a stain|Exit|"
        "Delete old branches in five easy steps|如何删除文件|ファイルを削除する方法|"
        "Salir de fiesta|"
        "Как удалить файл|Wie Sie Ihr Konto löschen|Logging out|Secure erase|"
        "How to delete a post|How to log out of a site|Trash talk|Del Rey (singer)|Sair de casa|"
        "To delete or not to delete|Please do not delete this post|Review: Delete by Ann B. Smith|"
        "<i class=material-icons>remove_red_eye</i>|<i class='fa fa-home'></i>"
    )
    assert [text for text in commands.split("|") if not is_cut(f"<a href=/x?y=1>{text}</a>")] == []
    assert [text for text in titles.split("|") if is_cut(f"<a href=/x?y=1>{text}</a>")] == []


@pytest.mark.parametrize(
    "html",
    [
        "<a href=/docs/sql-delete.html>DELETE</a>",
        "<a href=/help/accounts>Delete your account</a>",
        "<a href=/doku.php?id=howto:delete_branches>Delete branches</a>",
        "<a href=/remove-red-eye>Remove red eye</a>",
        "<a href=/item/3>Plum</a><a href=/item/3 data-method=delete>Delete</a>",
        "<a href=/topics/auth/>logout()</a>",
        "<a href=/>Home</a><a href=# onclick=leave()>Log out</a>",
        "<a href='/?q=blog/tidy-up'>Delete files</a>",
    ],
)
def test_title_of_an_article_is_no_command(html):
    assert not is_cut(html)


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("Log out", "<i class=material-icons>power_settings_new</i>"),
        ("Log out", "Ann"),
        ("Delete", "<i class=material-icons>close</i>"),
        ("Delete", "<img alt='A red cross'>"),
        ("Delete", "&times;"),
    ],
)
def test_second_link_to_the_same_address_does_not_make_it_safe(text, other):
    assert is_cut(f"<a href=/x>{text}</a><a href=/x>{other}</a>")


@pytest.mark.parametrize("given", ["nothing", "language", "header", "userinfo"])
def test_only_a_crawl_with_credentials_cuts_them(site, given):
    site.pages["/"] = links("/logout", "/away", "/blog/delete-files") + "<a href=/x>Delete</a>"
    site.pages["/away"] = redirect("/posts/1/delete")
    header = {"language": "Accept-Language: de", "header": "Authorization: Bearer x"}.get(given, "")
    seed = site.url.replace("//", "//plum:pw@") if given == "userinfo" else site.url
    WebCrawler(2, header=header).crawl(seed)
    cut = {"/logout", "/posts/1/delete", "/x"} - set(site.paths)
    assert (len(cut), site.count("/blog/delete-files")) == (
        3 * (given in ("header", "userinfo")),
        1,
    )


def test_new_round_with_credentials_leaves_out_what_the_last_one_fetched(cluster, site):
    site.pages["/"] = links("/logout")
    WebCrawler(2, redis_url=cluster.url).crawl(site.url)
    with cluster.crawl() as crawl:
        rounds.begin_round(crawl)
    WebCrawler(2, redis_url=cluster.url, header="Cookie: sid=1").crawl(site.url)
    assert (site.count("/"), site.count("/logout")) == (2, 1)
