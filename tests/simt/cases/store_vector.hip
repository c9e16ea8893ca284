struct alignas(16) vector {
    unsigned words[4];
};

extern "C" __global__ void store_vector(vector *to)
{
    vector &whole = *to;
    whole = vector{{1, 2, 3, 4}};
}
