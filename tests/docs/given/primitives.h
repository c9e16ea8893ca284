const ck_tensor logits = ZEROS(CK_F32, 2, 100), tokens = ZEROS(CK_I64, 2);
