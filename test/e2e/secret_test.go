package e2e

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/test/clustertest"
)

func statusOf(via http.RoundTripper, method, url string) int {
	request, err := http.NewRequest(method, url, http.NoBody)
	if err != nil {
		return 0
	}
	response, err := via.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestThePortAnswersNobodyWithoutTheSecret(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	addr := c.Nodes[0].Addr
	ours, err := transport.LoadSecret(c.Path("secret"))
	if err != nil || statusOf(ours.RoundTripper(), http.MethodGet, "https://"+addr+"/v1/nodes") != http.StatusOK {
		t.Fatalf("the secret itself gets no answer: %v", err)
	}

	c.Expect(0, "secret", "new", "--secret-file", "other")
	if result := c.Run("nodes", "--secret-file", "other"); result.Exit == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, "secret") {
		t.Errorf("another secret gives %+v", result)
	}
	for scheme, via := range map[string]http.RoundTripper{
		"http":  &http.Transport{},
		"https": &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	} {
		if status := statusOf(via, http.MethodGet, scheme+"://"+addr+"/v1/nodes"); status != 0 {
			t.Errorf("%s without a certificate gets the status %d", scheme, status)
		}
	}
}

func TestAJobsCredentialIsGoodForThatJobAlone(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	secret, err := transport.LoadSecret(c.Path("secret"))
	if err != nil {
		t.Fatal(err)
	}
	credential, _ := secret.JobCredential("mine")
	via, err := transport.JobRoundTripper(credential)
	if err != nil {
		t.Fatal(err)
	}
	for route, want := range map[string]int{
		"GET /v1/nodes": http.StatusForbidden, "POST /v1/jobs": http.StatusForbidden, "POST /v1/shuffle/theirs": http.StatusForbidden,
		"POST /v1/share/stat": http.StatusServiceUnavailable, "POST /v1/shuffle/mine": http.StatusBadRequest,
	} {
		method, path, _ := strings.Cut(route, " ")
		if got := statusOf(via, method, "https://"+c.Nodes[0].Addr+path); got != want {
			t.Errorf("%s: status %d, want %d", route, got, want)
		}
	}
}

func TestStrangersCannotJoinAndLogWhy(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	founder := c.Nodes[0]

	c.Expect(0, "secret", "new", "--secret-file", "other")
	stranger := c.Add("--secret-file", c.Path("other"))
	stranger.Start()
	c.Until("the stranger logs why", func() bool { return strings.Contains(stranger.Log(), "another secret") })

	foreigner := c.Add()
	foreigner.Join = nil
	foreigner.Start()
	c.Until("it has a cluster of its own", func() bool { return c.Run("nodes", "--cluster", foreigner.Addr).Exit == 0 })
	mentions(t, c.Expect(2, "nodes").Stderr, "two different clusters")
	foreigner.Kill()
	foreigner.Join = []string{founder.Addr}
	foreigner.Start()
	c.Until("the foreigner logs why", func() bool { return strings.Contains(foreigner.Log(), "another cluster") })

	if listed := c.Expect(0, "nodes", "--cluster", founder.Addr).Stdout; strings.Contains(listed, stranger.Name) || strings.Contains(listed, foreigner.Name) {
		t.Fatalf("one of them has joined:\n%s", listed)
	}
}

func TestADataDirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	mentions(t, c.Expect(2, "start-node", "--bind", clustertest.FreeAddr(), "--data-dir", c.Path("n1", "data")).Stderr, "in use")
	c.Settle()
}
