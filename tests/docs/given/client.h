enum { m = 2, n = 3, k = 4 };
const float weights[k * n] = {1}, rows[m * k] = {1};
