// One module per section, each in custom syntax where there is any. Together they use every format.
func.func @main(%x: tensor<2x3xf32>, %p: tensor<i1>, %i: tensor<i32>) -> (tensor<2x3xf32>, tensor<2x3xi1>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.clamp %zero, %x, %zero : (tensor<f32>, tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %1 = stablehlo.select %p, %0, %x : tensor<i1>, tensor<2x3xf32>
  %2 = stablehlo.complex %1, %x : tensor<2x3xcomplex<f32>>
  %3 = stablehlo.fft %2, type = FFT, length = [3] : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xcomplex<f32>>
  %4 = stablehlo.convert %3 : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
  %5 = stablehlo.reduce_precision %4, format = e5m10 : tensor<2x3xf32>
  %6 = stablehlo.exponential %5 {result_accuracy = #stablehlo.result_accuracy<atol = 1.0e-5, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<2x3xf32>
  %7 = stablehlo.pad %6, %zero, low = [0, -1], high = [1, 2], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x6xf32>
  %8 = stablehlo.slice %7 [1:3, 0:6:2] : (tensor<3x6xf32>) -> tensor<2x3xf32>
  %9 = stablehlo.dynamic_slice %8, %i, %i, sizes = [1, 2] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  %10 = stablehlo.dynamic_update_slice %8, %9, %i, %i : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  %11 = stablehlo.reverse %10, dims = [1] : tensor<2x3xf32>
  %12 = stablehlo.tuple %11, %p : tuple<tensor<2x3xf32>, tensor<i1>>
  %13 = stablehlo.get_tuple_element %12[0] : (tuple<tensor<2x3xf32>, tensor<i1>>) -> tensor<2x3xf32>
  %14:2 = stablehlo.optimization_barrier %13, %p : tensor<2x3xf32>, tensor<i1>
  %15 = stablehlo.compare LT, %14#0, %x, TOTALORDER : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  return %14#0, %15 : tensor<2x3xf32>, tensor<2x3xi1>
}
// -----
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %k: tensor<2xi32>) -> (tensor<4x2xf32>, tensor<2x4xf32>, tensor<2x2xf32>, tensor<4x5x3x2xf32>) {
  %0 = stablehlo.einsum %a, %b, config = "ij,jk->ki" : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<4x2xf32>
  %1 = stablehlo.dot %a, %b, precision = [HIGHEST, DEFAULT] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %2 = stablehlo.dot_general %a, %b, batching_dims = [] x [], contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = f32, rhs_precision_type = f32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %3 = stablehlo.add %1, %2 : tensor<2x4xf32>
  %4 = "stablehlo.torch_index_select"(%a, %k) {dim = 1 : i64, batch_dims = 0 : i64} : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  %5 = stablehlo.reshape %a : (tensor<2x3xf32>) -> tensor<2x1x3xf32>
  %6 = stablehlo.broadcast_in_dim %5, dims = [2, 0, 1] : (tensor<2x1x3xf32>) -> tensor<5x3x2xf32>
  %7 = stablehlo.broadcast %6, sizes = [4] : (tensor<5x3x2xf32>) -> tensor<4x5x3x2xf32>
  return %0, %3, %4, %7 : tensor<4x2xf32>, tensor<2x4xf32>, tensor<2x2xf32>, tensor<4x5x3x2xf32>
}
// -----
func.func @main(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) -> tensor<1x7x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 2]], lhs_dilate = [2], rhs_dilate = [2], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x7x4xf32>
  return %0 : tensor<1x7x4xf32>
}
// -----
func.func @main(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) -> (tensor<1x3x2xf32>, tensor<1x3x2xi32>, tensor<1x8x2xf32>) {
  %0 = mhlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], reverse = [0]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x3x4xf32>
  %1:2 = mhlo.topk(%0, k = 2, largest = true) : tensor<1x3x4xf32> -> (tensor<1x3x2xf32>, tensor<1x3x2xi32>)
  %2 = mhlo.erf %x : tensor<1x8x2xf32>
  %3 = mhlo.copy %2 : tensor<1x8x2xf32>
  %4 = "mhlo.reverse"(%3) <{dimensions = dense<1> : tensor<1xi64>}> : (tensor<1x8x2xf32>) -> tensor<1x8x2xf32>
  func.return %1#0, %1#1, %4 : tensor<1x3x2xf32>, tensor<1x3x2xi32>, tensor<1x8x2xf32>
}
// -----
func.func @main(%x: tensor<4xf32>, %p: tensor<i1>, %i: tensor<i32>) -> tensor<4xf32> {
  %step = stablehlo.constant dense<1> : tensor<i32>
  %table = stablehlo.constant dense<"0x0000803F000000400000404000008040"> : tensor<4xf32>
  %0:2 = stablehlo.while(%n = %step, %y = %x) : tensor<i32>, tensor<4xf32> attributes {note} cond {
    %c = stablehlo.compare LT, %n, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %m = stablehlo.add %n, %step : tensor<i32>
    %z = "stablehlo.if"(%p) ({
      %s = stablehlo.add %y, %table : tensor<4xf32>
      stablehlo.return %s : tensor<4xf32>
    }, {
      stablehlo.return %x : tensor<4xf32>
    }) : (tensor<i1>) -> tensor<4xf32>
    stablehlo.return %m, %z : tensor<i32>, tensor<4xf32>
  }
  %1 = stablehlo.composite "my.twice" %0#1 {decomposition = @"twice it", composite_attributes = {n = 2 : i32}, version = 1 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "stablehlo.map"(%1, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %d = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %d : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
func.func private @"twice it"(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.add %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
// -----
func.func @main(%x: tensor<2x4xf32>, %i: tensor<2xi32>) -> (tensor<8xf32>, tensor<3x4xf32>, tensor<1x2xf32>, tensor<3xi32>) {
  %flat = stablehlo.constant dense<8> : tensor<1xi32>
  %three = stablehlo.constant dense<3> : tensor<1xi32>
  %none = stablehlo.constant dense<0> : tensor<2xi32>
  %one = stablehlo.constant dense<[1, 0]> : tensor<2xi32>
  %strides = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %limits = stablehlo.constant dense<[2, 4]> : tensor<2xi32>
  %fill = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.dynamic_reshape %x, %flat : (tensor<2x4xf32>, tensor<1xi32>) -> tensor<8xf32>
  %1 = stablehlo.dynamic_pad %x, %fill, %one, %none, %none : (tensor<2x4xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<3x4xf32>
  %2 = stablehlo.real_dynamic_slice %x, %one, %limits, %strides : (tensor<2x4xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x2xf32>
  %3 = stablehlo.dynamic_iota %three, dim = 0 : (tensor<1xi32>) -> tensor<3xi32>
  return %0, %1, %2, %3 : tensor<8xf32>, tensor<3x4xf32>, tensor<1x2xf32>, tensor<3xi32>
}
// -----
func.func @main(%x: tensor<2x3xf32>, %row: tensor<3xf32>) -> (tensor<2x3xf32>, tensor<2x3xi1>, tensor<2x3xf32>, tensor<3xf32>) {
  %0 = chlo.broadcast_add %x, %row : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = chlo.square %0 : tensor<2x3xf32> -> tensor<2x3xf32>
  %2 = chlo.atan %1 : tensor<2x3xf32> -> tensor<2x3xf32>
  %3 = chlo.is_inf %2 : tensor<2x3xf32> -> tensor<2x3xi1>
  %4:2 = chlo.scan (%x) inits (%row) dimension=0 {
  ^bb0(%item: tensor<3xf32>, %total: tensor<3xf32>):
    %s = stablehlo.add %item, %total : tensor<3xf32>
    stablehlo.return %s, %s : tensor<3xf32>, tensor<3xf32>
  } : (tensor<2x3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>)
  return %2, %3, %4#0, %4#1 : tensor<2x3xf32>, tensor<2x3xi1>, tensor<2x3xf32>, tensor<3xf32>
}
// -----
// Not run: it talks to the host and to other devices.
func.func @main(%x: tensor<4x2xf32> {mhlo.sharding = "{replicated}"}, %state: tensor<2xui64>) -> (tensor<2x4xf32>, tensor<3xui32>, !stablehlo.token) {
  %t = stablehlo.create_token : !stablehlo.token
  %0 = "stablehlo.send"(%x, %t) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>, is_host_transfer = true} : (tensor<4x2xf32>, !stablehlo.token) -> !stablehlo.token
  %1:2 = "stablehlo.recv"(%0) {channel_handle = #stablehlo.channel_handle<handle = 2, type = 3>, is_host_transfer = true} : (!stablehlo.token) -> (tensor<4x2xf32>, !stablehlo.token)
  %2:2 = "stablehlo.infeed"(%1#1) {infeed_config = "a\22b"} : (!stablehlo.token) -> (tensor<4x2xf32>, !stablehlo.token)
  %3 = "stablehlo.outfeed"(%2#0, %2#1) : (tensor<4x2xf32>, !stablehlo.token) -> !stablehlo.token
  %4 = stablehlo.after_all %3, %t : !stablehlo.token
  %5 = "stablehlo.all_to_all"(%1#0) {split_dimension = 0 : i64, concat_dimension = 1 : i64, split_count = 2 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4x2xf32>) -> tensor<2x4xf32>
  %6 = "stablehlo.collective_broadcast"(%5) {replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %7 = "stablehlo.cross-replica-sum"(%6) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %8 = stablehlo.custom_call @my.kernel(%7) {api_version = 4 : i32, backend_config = {scale = 2.5 : f32}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[1, 0]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %9:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
  return %8, %9#1, %4 : tensor<2x4xf32>, tensor<3xui32>, !stablehlo.token
}
// -----
// Not run: its shapes are dynamic.
!bounded = tensor<?x2xf32, #stablehlo.bounds<4, ?>>
func.func @main(%x: tensor<4x2xf32>, %n: tensor<i32>) -> (!bounded, tensor<i32>) {
  %0 = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4x2xf32>, tensor<i32>) -> !bounded
  %1 = stablehlo.get_dimension_size %0, dim = 0 : (!bounded) -> tensor<i32>
  return %0, %1 : !bounded, tensor<i32>
}
// -----
// Not lowered: other dialects, branches, and Shardy's explicit collectives.
#map = affine_map<(d0) -> (d0 + 1)>
sdy.mesh @mesh = <["a"=2, "b"=2]>
func.func private @declared(i32 {my.flag}, memref<2xf32>) -> (i32 {my.map = #map})
func.func @main(%x: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {}]>}, %q: tensor<2x!quant.uniform<u8<1:200>:f32:0, {0.5:3, 2.0}>>, %n: i32, %any: tensor<*xf32>) {
  %0 = sdy.all_gather [{"a"}, {}] %x out_sharding=<@mesh, [{}, {}]> : tensor<8x8xf32>
  %1 = sdy.all_reduce {"b"} %0 out_sharding=<@mesh, [{}, {}]> : tensor<8x8xf32>
  %2 = sdy.propagation_barrier %1 allowed_direction=BACKWARD : tensor<8x8xf32>
  sdy.sharding_group %2 group_id=3 : tensor<8x8xf32>
  %3 = sdy.named_computation<"inner">(%2) (%y: tensor<8x8xf32>) {
    sdy.return %y : tensor<8x8xf32>
  } : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %f = constant @pass : (i32) -> i32
  %4 = call_indirect %f(%n) : (i32) -> i32
  %5 = builtin.unrealized_conversion_cast %4 : i32 to i64
  "my.graph"() <{"odd key" = @a::@b, list = [1 : i8, -2.5, "s", unit, i7], c = dense<(1.0, -2.0)> : tensor<2xcomplex<f32>>}> ({
    "my.jump"()[^first] : () -> ()
  ^second:
    "my.stop"(%later) : (i1) -> ()
  ^first:
    %later = "my.make"() {blob = dense_resource<weights> : tensor<2xi16>} : () -> i1
    "my.jump"()[^second] : () -> ()
  }, {}) : () -> ()
  return
}
func.func @pass(%n: i32) -> i32 { return %n : i32 }
