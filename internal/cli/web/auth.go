package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const cookieName = "shuffled"

// auth keeps out other accounts on the machine, which can reach its loopback, and other sites in the user's browser.
//
// A browser exchanges a one-time token for a cookie. Browsers send a host's cookies to every port of that host, where another account may
// be listening. So the cookie is limited to a random path, and all pages are served under that path.
type auth struct {
	base, session string
	showLink      func(link string)

	mu    sync.Mutex
	token string
}

func newAuth(showLink func(string)) *auth {
	g := &auth{base: "/" + strings.ToLower(rand.Text()[:12]) + "/", session: rand.Text(), showLink: showLink}
	g.renew()
	return g
}

func (g *auth) renew() {
	g.token = rand.Text()
	g.showLink("/?token=" + g.token)
}

// authorize reports whether a request may see the pages. If it returns false, it has already written the response.
func (g *auth) authorize(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case !isLoopback(r.Host) || isCrossOrigin(r):
		http.Error(w, "This page answers only itself, at 127.0.0.1 or localhost.", http.StatusForbidden)
	case r.Method == http.MethodGet && g.redeem(r.URL.Query().Get("token")):
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.session, Path: g.base, HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, g.base, http.StatusSeeOther)
	case slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return equal(c.Value, g.session) }):
		return true
	default:
		http.Error(w, "Open the last link that `shuffled ui` has printed. Each link works once.", http.StatusForbidden)
	}
	return false
}

func (g *auth) redeem(token string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	valid := equal(token, g.token)
	if valid {
		g.renew()
	}
	return valid
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// isLoopback checks the Host header, to stop DNS rebinding. It accepts any port, so that SSH tunnels work.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "127.0.0.1" || name == "localhost" || name == "::1"
}

// isCrossOrigin reports whether another origin made the request. Following a link is allowed, since the other site cannot read the page.
func isCrossOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return origin != "http://"+r.Host
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}
