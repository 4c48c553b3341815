package transport

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// lines is a log's output, record by record.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// serve answers HTTP with the caller's job, and admits every protocol but Hello.
func serve(t *testing.T, secret *Secret) (port *Port, addr string, logged lines) {
	port, err := Listen("127.0.0.1:0")
	must(t, err)
	logged = make(lines, throttleTopics)
	port.Serve(secret, slog.New(slog.NewTextHandler(logged, nil)), func(protocol Protocol, _ net.Conn) bool { return protocol != Hello })
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "job=%s", JobOf(r.TLS))
	})}
	go func() { _ = server.Serve(port.Listener(HTTP)) }()
	t.Cleanup(func() { must(t, errors.Join(server.Close(), port.Close())) })
	return port, port.Addr().String(), logged
}

func get(via http.RoundTripper, url string) (string, error) {
	client := http.Client{Transport: via}
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func jobConfig(t *testing.T, secret *Secret) *tls.Config {
	issued, err := secret.JobCredential("j1")
	must(t, err)
	var job credential
	must(t, json.Unmarshal(issued, &job))
	config, err := job.tlsConfig()
	must(t, err)
	return config
}

func TestServerKnowsHoldersFromJobs(t *testing.T) {
	secret := newSecret(t)
	_, addr, _ := serve(t, secret)
	issued, err := secret.JobCredential("j1")
	must(t, err)
	job, err := JobRoundTripper(issued)
	must(t, err)
	withoutALPN := &http.Transport{TLSClientConfig: secret.tls.Clone()}
	for via, want := range map[http.RoundTripper]string{secret.PeerRoundTripper(): "job=", job: "job=j1", withoutALPN: "job="} {
		if got, err := get(via, "https://"+addr); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := secret.JobCredential(""); err == nil {
		t.Error("a credential for no job would pass for the secret")
	}
	for _, damaged := range [][]byte{nil, []byte("{}"), bytes.Replace(issued, []byte(`"key"`), []byte(`"x"`), 1)} {
		if _, err := JobRoundTripper(damaged); err == nil {
			t.Errorf("took the credential %q", damaged)
		}
	}
}

func TestNobodyElseGetsAnAnswer(t *testing.T) {
	secret := newSecret(t)
	changed := func(change func(*tls.Config)) http.RoundTripper {
		config := secret.tls.Clone()
		change(config)
		return &http.Transport{TLSClientConfig: config}
	}
	for _, test := range []struct {
		name, scheme string
		via          http.RoundTripper
		logged       string
	}{
		{"another secret", "https", newSecret(t).PeerRoundTripper(), "another secret"},
		{"another's certificate", "https", changed(func(c *tls.Config) { c.Certificates = newSecret(t).tls.Certificates }), "another secret"},
		{"no certificate", "https", changed(func(c *tls.Config) { c.Certificates = nil }), "certificate"},
		{"TLS 1.2", "https", changed(func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 }), "versions"},
		{"plain HTTP", "http", &http.Transport{}, "does not speak TLS"},
	} {
		_, addr, logged := serve(t, secret)
		got, err := get(test.via, test.scheme+"://"+addr)
		if err == nil || errors.Is(err, ErrAnotherSecret) != (test.name == "another secret") {
			t.Fatalf("%s: got %q, %v", test.name, got, err)
		}
		if line := <-logged; !strings.Contains(line, test.logged) {
			t.Errorf("%s: logged %s", test.name, line)
		}
	}
}

func TestJobCredentialIsGoodForHTTPRequestsOnly(t *testing.T) {
	secret := newSecret(t)
	_, addr, logged := serve(t, secret)
	conn, err := dial(t.Context(), jobConfig(t, secret), addr, Raft, time.Minute)
	must(t, err)
	defer conn.Close()
	if line := <-logged; !strings.Contains(line, "HTTP only") {
		t.Errorf("logged %s", line)
	}
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("it was answered")
	}

	impostor := *secret
	impostor.tls = jobConfig(t, secret)
	_, addr, _ = serve(t, &impostor)
	if got, err := get(secret.PeerRoundTripper(), "https://"+addr); !errors.Is(err, ErrAnotherSecret) {
		t.Errorf("a job passed for a node: %q, %v", got, err)
	}
}

func TestProtocolsShareThePort(t *testing.T) {
	secret := newSecret(t)
	port, addr, _ := serve(t, secret)
	silent, err := net.Dial("tcp", addr)
	must(t, err)
	defer silent.Close()
	must(t, port.Listener(Gossip).Close())
	for protocol, delivered := range map[Protocol]bool{Link: true, Raft: true, Gossip: false, Hello: false} {
		out, err := secret.Dial(t.Context(), addr, protocol)
		must(t, err)
		want := ""
		if delivered {
			in, err := port.Listener(protocol).Accept()
			must(t, err)
			want = string(protocol)
			_, err = io.WriteString(in, want)
			must(t, errors.Join(err, in.Close()))
		}
		if got, _ := io.ReadAll(out); string(got) != want {
			t.Errorf("%s: read %q", protocol, got)
		}
		out.Close()
	}
	if got := port.Packets().LocalAddr().String(); got != addr {
		t.Errorf("TCP is at %s and UDP at %s", addr, got)
	}
}

func TestSilentAddressIsGivenUp(t *testing.T) {
	port, err := Listen("127.0.0.1:0")
	must(t, err)
	defer port.Close()
	if _, err := get(newSecret(t).RoundTripper(), "https://"+port.Addr().String()); err == nil || !strings.Contains(err.Error(), "did not answer within 1s") {
		t.Errorf("got %v", err)
	}
}

// The clock in a bubble starts in the year 2000, long before the certificates do.
func TestClocksDoNotMatter(t *testing.T) {
	secret := newSecret(t)
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		defer far.Close()
		served := make(chan error, 1)
		go func() { served <- tls.Server(far, secret.tls).Handshake() }()
		must(t, tls.Client(near, jobConfig(t, secret)).Handshake())
		must(t, <-served)
	})
}

func TestThrottleBoundsTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := make(lines, 1000)
		throttle := NewThrottle(slog.New(slog.NewTextHandler(logged, nil)))
		warn := func(topics, want int) {
			for i := range 100 {
				throttle.Warn(fmt.Sprint(i%topics), "refused")
			}
			if len(logged) != want {
				t.Errorf("%d lines, want %d", len(logged), want)
			}
		}
		warn(1, 1)
		warn(100, throttleTopics)
		time.Sleep(throttlePeriod)
		warn(1, throttleTopics+1)
	})
}
