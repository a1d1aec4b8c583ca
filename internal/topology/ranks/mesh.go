package ranks

import (
	"regexp"
	"slices"
	"strings"
)

// deviceMesh names PyTorch's DeviceMesh, whose axes the user names.
const deviceMesh = "devicemesh"

// OrdersAxesAsSized reports whether the order of Factors decides the layout.
func (c Config) OrdersAxesAsSized() bool {
	c, _, err := c.normalize()
	return err == nil && c.Framework == deviceMesh && c.Order == "" && len(c.Factors) > 1
}

// maxMeshAxes is far above any real mesh.
const maxMeshAxes = 20

var meshAxisName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// newMesh returns the framework of one DeviceMesh. As in init_device_mesh, the
// axes are listed slowest first. A size of Inferred may stand for one of them.
func newMesh(factors []Factor) (*framework, error) {
	if len(factors) == 0 || len(factors) > maxMeshAxes {
		return nil, errorf("sizes", "a DeviceMesh needs from 1 to %d named axes, slowest first, such as replicate=2,shard=4,tp=2", maxMeshAxes)
	}
	f := &framework{underscores: true, userNamed: true}
	for _, factor := range factors {
		name := f.axisName(factor.Axis)
		switch {
		case !meshAxisName.MatchString(name):
			return nil, errorf("sizes", "%.40q is not the name of an axis: use letters, digits and underscores", factor.Axis)
		case slices.Contains(f.axes, name):
			return nil, errorf("sizes", "axis %s is repeated, but the axes of a DeviceMesh need distinct names", name)
		case factor.Size == Inferred && f.inferred != "":
			return nil, errorf("sizes", "both %s and %s are -1, but only one size can be inferred", f.inferred, name)
		case factor.Size == Inferred:
			f.inferred = name
		}
		f.axes = append(f.axes, name)
	}
	f.kinds, f.order = f.axes, strings.Join(f.axes, "-")
	return f, nil
}
