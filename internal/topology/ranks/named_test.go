package ranks

import (
	"fmt"
	"strings"
	"testing"
)

func layoutOf(framework string, world int, sizes string) (*Layout, error) {
	factors, err := ParseSizes(sizes)
	if err != nil {
		return nil, err
	}
	return New(Config{Framework: framework, World: world, Factors: factors})
}

// The expected groups are worked out from the reshapes in each framework's source.
func TestGroupsOfMeshesAndServers(t *testing.T) {
	for _, c := range []struct {
		framework string
		world     int
		sizes     string
		rank      int
		want      map[string]string
	}{
		{"devicemesh", 0, "replicate=2,dp_shard=2,tp=2", 5, map[string]string{"replicate": "[1 5]", "dp_shard": "[5 7]", "tp": "[4 5]", "replicate-dp_shard": "[1 3 5 7]"}},
		{"pytorch", 8, "model=2,data=-1", 5, map[string]string{"model": "[1 5]", "data": "[4 5 6 7]"}},
		{"torchtitan", 32, "tp=2,cp=2,pp=2,dp_replicate=2,dp_shard=-1", 0, map[string]string{
			"pp": "[0 16]", "dp_replicate": "[0 8]", "dp_shard": "[0 4]", "cp": "[0 2]", "tp": "[0 1]",
			"batch": "[0 4 8 12]", "fsdp": "[0 2 4 6]", "dp_cp": "[0 2 4 6 8 10 12 14]",
		}},
		{"torchtitan", 16, "tensor_parallel_degree=2,expert_parallel_degree=4", 5, map[string]string{"ep": "[4 5 6 7]", "efsdp": "[1 5 9 13]"}},
		{"torchtitan", 16, "tp=2,ep=4,etp=2", 5, map[string]string{"ep": "[1 3 5 7]", "etp": "[4 5]", "efsdp": "[5 13]"}},
		{"vllm", 0, "tensor-parallel-size=2,pp=2,dp=2", 3, map[string]string{"tp": "[2 3]", "pp": "[1 3]", "dp": "[3 7]", "ep": "[2 3 6 7]"}},
		{"vllm", 16, "tp=4,dcp=2,pcp=2", 6, map[string]string{"dcp": "[6 7]", "pcp": "[2 6]", "dp": "[6 14]"}},
		{"sglang", 0, "tp=8,pp=2,ep=4,attn_dp=2", 9, map[string]string{
			"pp": "[1 9]", "ep": "[9 11 13 15]", "moe_tp": "[8 9]", "attn_tp": "[8 9 10 11]", "attn_dp": "[9 13]",
		}},
	} {
		l, err := layoutOf(c.framework, c.world, c.sizes)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range c.want {
			kind, err := l.Kind(name)
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(kind.Group(c.rank)); got != want {
				t.Errorf("%v: rank %d has the %s group %s, want %s", l, c.rank, name, got, want)
			}
			checkPartition(t, kind, l.World)
		}
	}
}

func TestSizesThatMeshesAndServersRefuse(t *testing.T) {
	for _, c := range []struct {
		framework   string
		world       int
		sizes, want string
	}{
		{"devicemesh", 16, "dp=2,tp=4", "world 16 does not equal dp 2 x tp 4 = 8\n  nearest sizes that work with world 16: dp=2,tp=8 or dp=4,tp=4"},
		{"devicemesh", 8, "", "needs from 1 to 20 named axes"},
		{"devicemesh", 8, "a=2,A=4", "axis a is repeated"},
		{"devicemesh", 8, "a=-1,b=-1", "only one size can be inferred"},
		{"devicemesh", 0, "a=-1,b=2", "world: missing"},
		{"devicemesh", 8, "a.b=8", "not the name of an axis"},
		{"torchtitan", 12, "tp=8", "world 12 is not divisible by tp 8"},
		{"torchtitan", 16, "dp_replicate=4,ep=8", "dp_shard 4 x cp 1 x tp 1 is not divisible by ep 8"},
		{"torchtitan", 16, "tp=-1", "tp is -1"},
		{"vllm", 8, "tp=4,dcp=8", "tp 4 is not divisible by dcp 8"},
		{"sglang", 8, "tp=8,ep=3", "tp 8 is not divisible by ep 3"},
		{"sglang", 8, "tp=8,dp=8", "give SGLang's --dp-size as attn_dp"},
	} {
		if _, err := layoutOf(c.framework, c.world, c.sizes); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %s", c.framework, c.sizes, err, c.want)
		}
	}
}

func TestTheBusiestKind(t *testing.T) {
	for _, c := range [][3]string{
		{"devicemesh", "outer=2,inner=2", "inner"},
		{"devicemesh", "tp=2,inner=2", "tp"},
		{"devicemesh", "only=1", "only"},
		{"torchtitan", "dp_replicate=2,dp_shard=2", "dp_shard"},
		{"sglang", "tp=16,ep=16", "tp"},
		{"sglang", "tp=16,ep=16,attn_dp=4", "attn_tp"},
	} {
		if l, err := layoutOf(c[0], 0, c[1]); err != nil || l.Busiest() != c[2] {
			t.Errorf("%v: got %v, %v", c, l.Busy(), err)
		}
	}
}
