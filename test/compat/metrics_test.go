package compat

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/shuffled/shuffled/test/clustertest"
)

// scrape returns a new node's metrics, but for those of its process, which are the library's and differ between systems.
func scrape(t *testing.T) (families []*dto.MetricFamily) {
	addr := clustertest.FreeAddr()
	clustertest.Start(t, 1, "--metrics", addr)
	response, err := http.Get("http://" + addr + "/metrics")
	must(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	byName, err := parser.TextToMetricFamilies(response.Body)
	must(t, err)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if !strings.HasPrefix(name, "shuffled_process_") {
			families = append(families, byName[name])
		}
	}
	return families
}

func listMetrics(t *testing.T) (l listing) {
	for _, family := range scrape(t) {
		for _, series := range family.GetMetric() {
			labels := join(slices.Values(series.GetLabel()), func(label *dto.LabelPair) string { return label.GetName() + "=" + label.GetValue() })
			l.add("%s{%s} %s", family.GetName(), labels, strings.ToLower(family.GetType().String()))
		}
	}
	return l
}
