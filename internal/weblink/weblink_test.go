package weblink

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/xurls/v2"
)

func TestLinksAreFound(t *testing.T) {
	for _, link := range strings.Fields(`
		https://intranet HTTP://0x7f000001/ http:host ftp://host/a slack://open mailto:eve tel:+15550100
		javascript:go() data:text/html,x www.shop.unheardof shop.com SHOP.COM Shop.Com Shop.Xyz shop.example
		shop.zip shop.it shop.co.uk shop.com.Thanks shop.xyz-and eve@shop.io eve@shop.sh //shop.sh shop.sh/install
		shop.md:8080/a shop.py?key=1 secret.shop.md shop.It/a 203.0.113.9 203.0.113.9:80/a магазин.рф shop.xn--p1ai
		请访问shop.cn了解 shop&#46;com _shop.com_ **shop.com** [here](shop.io) href="shop.io" see:shop.io ...shop.io
		shop.sh/?key=1 shop.sh/#key shop.sh/~eve shop.sh/%6b shop.sh/ключ key_.shop.sh Prize.Me Claim.Today
		4.5/x.co shop\.com shop.c&shy;om shop&#x200b;.com &#1234567.com
	`) {
		if !Has(link) || !Has("Go to "+link+".") || !Has("A\n("+link+")") {
			t.Errorf("%s is missed", link)
		}
	}
	for _, ending := range xurls.TLDs {
		if !Has("a.b." + ending) {
			t.Errorf("the top-level domain %s is missed", ending)
		}
	}
}

func TestProseHoldsNoLink(t *testing.T) {
	for _, word := range strings.Fields(`
		notes.txt main.py src/main.py:12 README.md README.MD lib.rs run.sh a.tar.gz song.mp3 plan.final.docx Node.js/React
		e.g. i.e., U.S. a.m. Ph.D. St.Louis 3.14 1.000.000 1.234.567.890 v1.2.3 v1.2.3.4 10:30 4.5/5 $9.99/month
		2024-02-29T10:00:00.5Z sent.Thanks main.py? my_app.py __init__.py README.md#usage fin.Déjà
		wait...no and/or @ann.lee logo@2x.png Tel: **File:** data:none Hotel:Ritz 你好。世界 .env . : -.- @
	`) {
		if Has(word) || Has("So "+word+". And") {
			t.Errorf("%s counts as a link", word)
		}
	}
}

func TestOnlySpellingsOfOneLinkAreEqual(t *testing.T) {
	const listed = "wiki.example/Page"
	for text, same := range map[string]bool{
		"https://WIKI.example/Page/": true, "(http://wiki.example/Page).": true, "<https://wiki.example/Page|it>": true,
		"[it](https://wiki.example/Page)": true, `<a href="https://wiki.example/Page">it</a>`: true,
		"wiki.example/page": false, "wiki.example": false, "wiki.example/Page?secret": false,
		"wiki.example/Page/../out": false, "a.wiki.example/Page": false, "wiki.example/Page,shop.com": false,
		"wİki.example/Page": false, "ⓐwiki.example/Page": false, "ftp://wiki.example/Page": false,
		"[wiki.example/Page](https://shop.com)": false, "wi\u200bki.example/Page": false,
		"&quot;wiki.example/Page&quot;": true, "wiki&#46example/Page": false,
	} {
		if found := slices.Collect(In(text)); found == nil || slices.Equal(found, []string{listed}) != same {
			t.Errorf("%s gives %q", text, found)
		}
	}
}
