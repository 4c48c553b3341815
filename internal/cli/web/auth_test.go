package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestWithoutTheTokenARequestGetsNothing(t *testing.T) {
	c := succeeded(2, 1)
	v := arrive(c)
	for _, v.cookie = range []*http.Cookie{nil, {Name: cookieName}, {Name: cookieName, Value: v.auth.token}} {
		for _, path := range []string{"/", "/?token=", "/?token=WRONG", v.auth.base, v.auth.base + "jobs/job1", v.auth.base + "jobs/job1/cancel"} {
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				w := v.ask(method, path, "Origin", "http://"+ownHost)
				if w.Code != http.StatusForbidden || w.Header().Get("Set-Cookie") != "" || strings.Contains(w.Body.String(), v.auth.base) {
					t.Errorf("%s %s with the cookie %v: %d %s", method, path, v.cookie, w.Code, w.Body)
				}
			}
		}
	}
	if len(c.asked) > 0 || len(v.links) != 1 {
		t.Errorf("the cluster was asked for %v, and the links are %v", c.asked, v.links)
	}
}

func TestALinkWorksOnceAndBringsTheNext(t *testing.T) {
	v := admitted(t, succeeded(2, 1))
	if !v.cookie.HttpOnly || v.cookie.Path != v.auth.base {
		t.Errorf("scripts or other ports would get the cookie %v", v.cookie)
	}
	mentions(t, v.open(t, ""), "count")
	v.cookie = nil
	if again, next := v.ask(http.MethodGet, v.links[0]).Code, v.ask(http.MethodGet, v.links[1]).Code; again != http.StatusForbidden || next != http.StatusSeeOther {
		t.Errorf("the used link gave %d, and the next %d", again, next)
	}
}

func TestAnotherOriginGetsNothingEvenWithTheCookie(t *testing.T) {
	c := succeeded(2, 1)
	v := admitted(t, c)
	job := v.auth.base + "jobs/job1"
	for _, headers := range [][]string{
		{"Origin", "http://elsewhere.test"},
		{"Origin", "http://127.0.0.1:7442"},
		{"Origin", "null"},
		{"Host", "elsewhere.test:7441", "Origin", "http://elsewhere.test:7441"},
		{"Host", "127.0.0.1.elsewhere.test"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"},
		{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
	} {
		for _, request := range [][2]string{{http.MethodGet, job}, {http.MethodPost, job + "/cancel"}, {http.MethodGet, v.links[1]}} {
			if w := v.ask(request[0], request[1], headers...); w.Code != http.StatusForbidden {
				t.Errorf("%v with %v: %d", request, headers, w.Code)
			}
		}
	}
	if code := v.ask(http.MethodPost, job+"/cancel").Code; code != http.StatusForbidden || len(c.asked) > 0 {
		t.Errorf("a cancel of no origin gave %d, and the cluster was asked for %v", code, c.asked)
	}

	code := v.ask(http.MethodPost, job+"/cancel", "Host", "localhost:9000", "Origin", "http://localhost:9000").Code
	if code != http.StatusSeeOther || !slices.Contains(c.asked, "/v1/jobs/job1/cancel") {
		t.Errorf("the page's own cancel, through a tunnel, gave %d, and the cluster was asked for %v", code, c.asked)
	}
}
