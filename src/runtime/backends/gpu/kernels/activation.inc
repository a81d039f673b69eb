// The functions that an epilogue can apply. Drivers differ widely in tanh and erf, so only exp is left to them.

float clip(float x, float low, float high) {
  float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

float sigmoid(float x) { return 1.0f / (1.0f + exp(-max_or_nan(x, -87.0f))); }

float stable_tanh(float x) {
  float s = x * x;
  float series = x + x * s * (-1.0f / 3.0f + s * (2.0f / 15.0f + s * (-17.0f / 315.0f + s * (62.0f / 2835.0f))));
  float e = exp(-2.0f * fabs(x));
  return s < 0.0625f ? series : (x < 0.0f ? e - 1.0f : 1.0f - e) / (1.0f + e);
}

// erfc(|x|), by formula 7.1.26 of Abramowitz and Stegun: the error is below 1.5e-7.
float erfc_of_magnitude(float x) {
  float t = 1.0f / (1.0f + 0.3275911f * fabs(x));
  return t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)))) *
         exp(-x * x);
}

float gelu(float x) {
  float tail = 0.5f * erfc_of_magnitude(x * 0.70710678f);
  return x * (x < 0.0f ? tail : 1.0f - tail);
}

float activate(int kind, float x, Activation by) {
  if (kind == OP_COPY) return x;
  if (kind == OP_CLIP) return clip(x, by.alpha, by.beta);
  if (kind == OP_LEAKY_RELU) return x < 0.0f ? by.alpha * x : x;
  if (kind == OP_HARD_SIGMOID) return clip(by.alpha * x + by.beta, 0.0f, 1.0f);
  if (kind == OP_HARD_SWISH) return x * clip(by.alpha * x + by.beta, 0.0f, 1.0f);
  if (kind == OP_TANH) return stable_tanh(x);
  if (kind == OP_GELU) return gelu(x);
  float gate = sigmoid(kind == OP_GELU_TANH ? 1.5957691216f * (x + 0.044715f * x * x * x) : x);
  return kind == OP_SIGMOID ? gate : x * gate;
}

vec4 activate4(int kind, vec4 x, Activation by) {
  return make_vec4(activate(kind, x.x, by), activate(kind, x.y, by), activate(kind, x.z, by), activate(kind, x.w, by));
}

// log(1 + x) for x > -0.25, which keeps the digits of a small x.
float log_one_plus(float x) {
  float s = x / (2.0f + x);
  return x < 0.25f ? 2.0f * s * (1.0f + s * s * (1.0f / 3.0f + s * s * (0.2f + s * s / 7.0f))) : log(1.0f + x);
}
