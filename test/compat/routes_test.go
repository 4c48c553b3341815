package compat

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/shuffled/shuffled/internal/storage"
)

func listRoutes(t *testing.T) (l listing) {
	shares, word := storage.ShareHandler(nil), regexp.MustCompile(`^[a-z-]+$`)
	eachText(t, func(dir, callee, text string) {
		switch {
		case dir == "internal/web": // pages for people, under a path that is new each time
		case callee == "(*net/http.ServeMux).Handle" || callee == "(*net/http.ServeMux).HandleFunc":
			l.add("route %s", text)
		case callee == "(net/url.Values).Get":
			l.add("query %s", text)
		case dir == "internal/storage" && word.MatchString(text):
			// The shares' operations are in no table, so each word of their package is tried as one.
			answer := httptest.NewRecorder()
			shares.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, storage.SharePath+text, nil))
			if answer.Code != http.StatusNotFound {
				l.add("route POST %s%s", storage.SharePath, text)
			}
		}
	})
	for _, protocol := range constantsOf(lookUp(t, "internal/transport.Protocol")) {
		l.add("protocol %s", protocol)
	}
	return l
}
