const ck_tensor logits = ZEROS(CK_F32, 2, 100);
const ck_tensor largest = ZEROS(CK_F32, 2, 50), indices = ZEROS(CK_I64, 2, 50);
