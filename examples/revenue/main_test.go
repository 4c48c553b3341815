package main

import (
	"os/exec"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestShuffledBuildsAndRunsIt(t *testing.T) {
	got, err := exec.Command(clustertest.Binary(t), "run", ".", "../tables/orders.csv", "-r", "2").Output()
	if want := "product,revenue\ngrinder,120.00\nkettle,119.70\n\"mug, blue\",45.50\nteapot,109.00\n"; err != nil || string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
