package web

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"longtail/internal/campaign"
)

func metricsHandler(view *campaign.View) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(runCollector{view}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type runCollector struct{ view *campaign.View }

// Describe sends nothing, since the labels depend on the run.
func (runCollector) Describe(chan<- *prometheus.Desc) {}

func (c runCollector) Collect(out chan<- prometheus.Metric) {
	s, err := c.view.Status()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	send := func(name, help string, value float64, label ...string) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		half := len(label) / 2
		if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("longtail_"+name, help, label[:half], nil), kind,
			value, label[half:]...); err == nil {
			out <- metric
		}
	}
	send("running", "1 while the workdir is being fuzzed.", map[bool]float64{true: 1}[s.Running])
	send("paused", "1 while the disk is full.", map[bool]float64{true: 1}[s.Paused])
	send("execs_total", "Programs run in the workdir.", float64(s.Execs))
	send("fuzzing_seconds_total", "Time for which the workdir has been fuzzed.", s.Seconds)
	send("coverage_blocks", "Kernel blocks that any program has reached.", float64(s.Coverage))
	send("corpus_programs", "Stored programs.", float64(s.Corpus))
	send("corpus_edges", "Edges that stored programs reach.", float64(s.CorpusEdges))
	send("crashes", "Distinct crash titles.", float64(s.Crashes))
	send("reproduced_total", "Reproducers found in this run.", float64(s.Reproduced))
	send("restarts_total", "Guests that have gone down.", float64(s.Restarts))
	send("timeouts_total", "Programs that ran out of time in this run.", float64(s.Timeouts))
	send("timeouts_unsaved_total", "Timeouts past the workdir's limit of kinds.", float64(s.TimeoutsUnsaved))
	for state, count := range map[string]int{
		"enabled": s.CallsEnabled, "covered": s.CallsCovered, "succeeded": s.CallsSucceeded,
		"disabled": len(s.DisabledCalls),
	} {
		send("calls", "Calls, by how far they have got.", float64(count), "state", state)
	}
	guests := map[string]float64{"fuzzing": 0}
	for _, g := range s.Guests {
		guests[g.State]++
	}
	for state, count := range guests {
		send("guests", "Guests, by what they are doing.", count, "state", state)
	}
	for _, m := range s.Machines {
		send("machine_fuzzing", "1 for each machine of a fleet that has lately said that it is fuzzing.",
			map[bool]float64{true: 1}[m.State == "fuzzing"], "machine", m.Name)
	}
	for name, strategy := range s.Strategies {
		send("strategy_execs_total",
			"Programs of each strategy in this run.", float64(strategy.Execs), "strategy", name)
		send("strategy_blocks_total",
			"New blocks of each strategy in this run.", float64(strategy.Blocks), "strategy", name)
	}
	for verdict, count := range s.Seeds {
		send("seeds_total", "Seeds in this run.", float64(count), "verdict", verdict)
	}
	for _, goal := range s.Focus {
		send("focus_lines", "Lines of each goal.", float64(goal.Lines.Total), "goal", goal.Name)
		send("focus_lines_reached", "Reached lines of each goal.", float64(goal.Lines.Reached), "goal", goal.Name)
	}
}
