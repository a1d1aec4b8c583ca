package ranks

import (
	"errors"
	"strings"
	"testing"
)

func TestRefusalsNameTheCauseAndAWayOut(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   []string
	}{
		{configure(t, "megatron 30 tp=4,pp=2"), []string{"sizes: world 30 is not divisible by pp 2 x tp 4 = 8", "pp=2,dp=3,tp=5", "24 or 32"}},
		{configure(t, "deepspeed 32 dp=3,pp=2,tp=8"), []string{"world 32 does not equal pp 2 x dp 3 x tp 8 = 48", "32: pp=2,dp=2,tp=8 or", "these sizes: 48"}},
		{configure(t, "megatron 16 tp=2,ep=3"), []string{"in the expert grid", "ep 3 x expert-tp 2 = 6", "dp=8,tp=2,ep=4", "12 or 18"}},
		{configure(t, "colossalai 24 pp=2,tp=6").withMode("3d", 0), []string{"a cube", "dp 2 x pp 2 x tp 6", "tp=8", "1 or 8"}},
		{configure(t, "colossalai 16 tp=8").withMode("2d", 0), []string{"a square", "4 or 9"}},
		{configure(t, "colossalai 16 tp=4").withMode("2.5d", 2), []string{"depth 2 times a square", "2 or 8"}},
		{configure(t, "megatron 32 dp=2,tp=8,dp=4"), []string{"axis dp is repeated in dp 2 x tp 8 x dp 4", "world 32: dp=4,tp=8"}},
		{configure(t, "paddle 8 tp=2,mp=2"), []string{"axis tp is repeated in tp 2 x mp 2", "dp=4,tp=2"}},
		{configure(t, "deepspeed 16 dp=2,tp=4,xp=2"), []string{`unknown axis "xp" in dp 2 x tp 4 x xp 2`, "pp, dp, tp", "pp=2,dp=2,tp=4"}},
		{configure(t, "deepspeed 32 tp=7,cp=3"), []string{`unknown axis "cp"`, "dp=4,tp=8"}},
		{configure(t, "deepspeed 8 tp=0"), []string{"tp is 0"}},
		{configure(t, "deepspeed 8 tp=-2"), []string{"tp is -2"}},
		{configure(t, "deepspeed 0 dp=1048576,pp=1048576,tp=1048576"), []string{"beyond the limit of 1048576"}},
		{configure(t, "deepspeed 1048577 tp=1"), []string{"world: 1048577 ranks are beyond the limit of 1048576"}},
		{configure(t, "horovod 8 tp=2"), []string{`framework: "horovod" is not one of colossalai, deepspeed, devicemesh, megatron, paddle`}},
		{Config{World: 8}, []string{"framework: missing"}},
		{Config{Framework: "paddle"}, []string{"world: missing"}},
		{configure(t, "megatron 8 tp=8").withMode("3d", 0), []string{"mode: only colossalai"}},
		{configure(t, "colossalai 8 tp=8").withMode("4d", 0), []string{`mode: "4d"`, "sequence"}},
		{configure(t, "colossalai 8 tp=8").withMode("3d", 2), []string{"depth: only"}},
		{configure(t, "deepspeed 8 tp=8").withOrder("tp-dp"), []string{"order: deepspeed has one fixed order"}},
		{configure(t, "megatron 8 tp=2").withOrder("tp-dp-tp"), []string{"order: axis tp is repeated"}},
		{configure(t, "megatron 8 tp=2").withOrder("tp-xp"), []string{`order: unknown axis "xp"`}},
		{configure(t, "megatron 8 tp=2").withOrder("tp-pp"), []string{"leaves out dp, but dp is 4"}},
		{configure(t, "megatron 8 tp=8,expert-tp=2").withOrder("tp"), []string{"leaves out dp, but expert-dp is 4"}},
	} {
		_, err := New(c.config)
		if _, ok := errors.AsType[*Error](err); !ok {
			t.Errorf("%+v: got %v, want an *Error", c.config, err)
			continue
		}
		for _, want := range c.want {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: %q is not in:\n%v", c.config, want, err)
			}
		}
	}
}

func TestOrdersThatMegatronRefuses(t *testing.T) {
	for _, c := range []struct{ job, order, want string }{
		{"megatron 16 tp=2,pp=2,ep=2", "tp-cp-ep-dp-pp", ""},
		{"megatron 16 tp=2,pp=2", "tp-cp-ep-pp-dp", ""},
		{"megatron 16 tp=2,pp=2,ep=2", "tp-cp-ep-pp-dp", "requires dp (4) to equal the expert grid's dp (2)"},
		{"megatron 16 cp=2,pp=2,ep=2", "cp-pp-ep-dp", "other pipeline groups"},
		{"megatron 4 cp=2,tp=2", "tp-cp", "leaves out dp"},
	} {
		got := mustLayout(t, configure(t, c.job).withOrder(c.order)).Caveat
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s in order %s: caveat %q, want %q", c.job, c.order, got, c.want)
		}
	}
}

func TestUnknownKinds(t *testing.T) {
	l := mustLayout(t, configure(t, "megatron 16 tp=2,cp=2,ep=2"))
	for _, name := range []string{"", "xp", "tp-tp", "cp-ep", "3d-input"} {
		if _, err := l.Kind(name); err == nil || !strings.Contains(err.Error(), "choose from dp, pp") {
			t.Errorf("kind %q: got %v", name, err)
		}
	}
}

func TestParseSizes(t *testing.T) {
	for _, text := range []string{"dp=2,tp=8", " dp = 2, tp=08,", "dp=2 tp=8", "dp=2,\n\ttp= 8"} {
		if got, err := ParseSizes(text); err != nil || len(got) != 2 || got[0] != (Factor{"dp", 2}) || got[1] != (Factor{"tp", 8}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"tp", "tp=", "=2", "tp=2.5", "tp=2;dp=2", "tp=99999999999999999999"} {
		if got, err := ParseSizes(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}
